#include "pipeline/window_voices.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "pipeline/levels.h"

namespace melisma {
namespace {

using Networks = SpeakerNetworks;

constexpr int64_t speaker_frames(double seconds) {
  return static_cast<int64_t>(seconds * kSampleRate / Networks::kFrameStep);
}

constexpr int64_t kLongestPhrase = speaker_frames(3.5);
constexpr int64_t kShortestPhrase = speaker_frames(0.6);
/// A moment this many decibels under its phrase's median is a pause.
constexpr float kPauseDepth = 15;
/// Two phrases of one voice that are less alike than this may be two people's.
constexpr float kOneVoice = 0.3F;

/// The networks' norms and logarithms have floors, which faint audio would lie on.
void bring_to_usual_level(std::span<float> samples) {
  const float factor = std::pow(10.0F, gain_for(samples) / 20);
  for (float& sample : samples) sample *= factor;
}

struct Phrase {
  int voice = 0;
  FrameRange frames;
  std::optional<size_t> piece =
      {};  ///< None if it is too short to be known by, and another is not.
};

/// One window, once it is segmented.
class SegmentedWindow {
 public:
  SegmentedWindow(std::span<const float> samples, std::span<const float> logits)
      : samples_(samples) {
    constexpr int64_t kReach = 4 * Networks::kFrameStep;  // A closed consonant is shorter.
    const int64_t frames = (std::ssize(samples) - Networks::kFirstSample) / Networks::kFrameStep;
    for (int64_t frame = 0; frame < std::min(frames, Networks::kWindowFrames); ++frame) {
      const auto row = logits.subspan(frame * Networks::kClasses.size(), Networks::kClasses.size());
      voices_.push_back(Networks::kClasses[std::ranges::max_element(row) - row.begin()]);
      const FrameRange around = FrameRange{-kReach, Networks::kFrameStep + kReach}
                                    .shifted(first_sample(frame))
                                    .within({0, std::ssize(samples)});
      loudness_.push_back(loudness_of(samples.subspan(around.begin, around.size())));
    }
  }

  /// In order for each voice. Those that it shares with a neighbour are cut where that takes over.
  std::vector<Phrase> phrases(bool is_first, bool is_last) const {
    const int64_t overlap = Networks::kWindowFrames - kSpeakerStepFrames;
    const FrameRange handover{overlap / 5, overlap - overlap / 5};
    const FrameRange own{
        is_first ? 0 : quietest(handover),
        is_last ? std::ssize(voices_) : quietest(handover.shifted(kSpeakerStepFrames))};
    std::vector<Phrase> found;
    for (int voice = 0; voice < Networks::kVoices; ++voice) {
      for (int64_t begin = own.begin, end = begin; end <= own.end; ++end) {
        if (end < own.end && (voices_[end] >> voice & 1) != 0) continue;
        if (end > begin) divide({voice, {begin, end}}, found);
        begin = end + 1;
      }
    }
    return found;
  }

  /// The frames of a phrase that are its voice's alone.
  std::vector<int64_t> alone(const Phrase& phrase) const {
    std::vector<int64_t> frames;
    for (int64_t frame = phrase.frames.begin; frame < phrase.frames.end; ++frame) {
      if (voices_[frame] == 1 << phrase.voice) frames.push_back(frame);
    }
    return frames;
  }

  /// What to know a phrase by: those frames if they are enough, again and again if it is short.
  std::vector<float> piece_of(const Phrase& phrase) const {
    std::vector<int64_t> frames = alone(phrase);
    if (std::ssize(frames) < std::min(kShortestPhrase, phrase.frames.size()) / 2 + 1) {
      frames.resize(phrase.frames.size());
      std::iota(frames.begin(), frames.end(), phrase.frames.begin);
    }
    const int64_t block = Networks::piece_samples(1) - Networks::piece_samples(0);
    const int64_t length =
        std::max<int64_t>(std::ssize(frames), kShortestPhrase / 2) * Networks::kFrameStep;
    std::vector<float> piece(
        Networks::piece_samples((length - Networks::piece_samples(0)) / block));
    for (int64_t at = 0, i = 0; at < std::ssize(piece); at += Networks::kFrameStep, ++i) {
      std::copy_n(samples_.begin() + first_sample(frames[i % frames.size()]),
                  std::min(Networks::kFrameStep, std::ssize(piece) - at), piece.begin() + at);
    }
    bring_to_usual_level(piece);
    return piece;
  }

 private:
  static int64_t first_sample(int64_t frame) {
    return Networks::kFirstSample + frame * Networks::kFrameStep;
  }

  int64_t quietest(const FrameRange& range) const {
    return std::min_element(loudness_.begin() + range.begin, loudness_.begin() + range.end) -
           loudness_.begin();
  }

  void divide(const Phrase& phrase, std::vector<Phrase>& parts) const {
    const auto [begin, end] = phrase.frames;
    if (end - begin <= 2 * kShortestPhrase) return parts.push_back(phrase);
    const int64_t cut = quietest({begin + kShortestPhrase, end - kShortestPhrase});
    std::vector<float> levels(loudness_.begin() + begin, loudness_.begin() + end);
    const auto median = levels.begin() + std::ssize(levels) / 2;
    std::ranges::nth_element(levels, median);
    if (end - begin <= kLongestPhrase && loudness_[cut] > *median - kPauseDepth)
      return parts.push_back(phrase);
    divide({phrase.voice, {begin, cut}}, parts);
    divide({phrase.voice, {cut, end}}, parts);
  }

  std::span<const float> samples_;
  std::vector<uint8_t> voices_;  // For each frame, as bits.
  std::vector<float> loudness_;
};

/// The phrases come longest first, and each joins the voice of its number that it is most like.
WindowVoices group_phrases(const SegmentedWindow& window, std::span<const Phrase> phrases,
                           std::span<const float> embeddings, int64_t first_frame) {
  WindowVoices voices;  // Their directions are sums until the end.
  for (const Phrase& phrase : phrases) {
    VoiceDirection direction(Networks::kEmbeddingSize);
    if (phrase.piece) {
      const auto values = embeddings.subspan(*phrase.piece * direction.size(), direction.size());
      direction = normalised({values.begin(), values.end()});
    }
    HeardVoice* best = nullptr;
    float most = phrase.piece ? kOneVoice : -1;
    for (HeardVoice& voice : voices) {
      const float merit = likeness(direction, normalised(voice.print.direction));
      if (voice.number == phrase.voice && merit > most)
        std::tie(best, most) = std::pair(&voice, merit);
    }
    if (best == nullptr)
      best = &voices.emplace_back(HeardVoice{{VoiceDirection(direction.size())}, phrase.voice, {}});
    const auto weight = static_cast<float>(phrase.frames.size());
    for (size_t i = 0; i < direction.size(); ++i) best->print.direction[i] += weight * direction[i];
    best->print.seconds +=
        static_cast<double>(window.alone(phrase).size()) * Networks::kFrameStep / kSampleRate;
    best->phrases.push_back(phrase.frames.shifted(first_frame));
  }
  for (HeardVoice& voice : voices) voice.print.direction = normalised(voice.print.direction);
  std::ranges::stable_sort(voices, std::greater(),
                           [](const HeardVoice& voice) { return voice.print.seconds; });
  return voices;
}

}  // namespace

std::vector<WindowVoices> hear_voices(const SpeakerBatch& batch, const SpeakerNetworks& networks,
                                      const TakeTurn& take_turn) {
  const auto samples_of = [&](int64_t index) {
    const auto rest = std::span(batch.samples).subspan(index * kSpeakerStepSamples);
    return rest.first(std::min<int64_t>(Networks::kWindowSamples, std::ssize(rest)));
  };
  std::vector<float> audio(batch.windows * Networks::kWindowSamples);
  for (int64_t i = 0; i < batch.windows; ++i) {
    const auto window =
        std::span(audio).subspan(i * Networks::kWindowSamples, Networks::kWindowSamples);
    std::ranges::copy(samples_of(i), window.begin());
    bring_to_usual_level(window);
  }
  const std::vector<float> logits = networks.segment(audio, take_turn);

  std::vector<SegmentedWindow> windows;
  std::vector<std::vector<Phrase>> phrases;
  std::vector<std::vector<float>> pieces;
  for (int64_t i = 0; i < batch.windows; ++i) {
    const SegmentedWindow& window = windows.emplace_back(
        samples_of(i), std::span(logits).subspan(i * logits.size() / batch.windows));
    std::vector<Phrase>& found = phrases.emplace_back(
        window.phrases(batch.first_window + i == 0, batch.is_last && i + 1 == batch.windows));
    std::ranges::stable_sort(found, std::greater(),
                             [](const Phrase& phrase) { return phrase.frames.size(); });
    std::array<bool, Networks::kVoices> is_known{};
    for (Phrase& phrase : found) {
      if (std::exchange(is_known.at(phrase.voice), true) && phrase.frames.size() < kShortestPhrase)
        continue;
      phrase.piece = pieces.size();
      pieces.push_back(window.piece_of(phrase));
    }
  }
  const std::vector<float> embeddings = networks.embed(pieces, take_turn);
  std::vector<WindowVoices> voices;
  for (int64_t i = 0; i < batch.windows; ++i) {
    voices.push_back(group_phrases(windows[i], phrases[i], embeddings,
                                   (batch.first_window + i) * kSpeakerStepFrames));
  }
  return voices;
}

}  // namespace melisma
