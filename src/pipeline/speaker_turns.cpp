#include "pipeline/speaker_turns.h"

#include <algorithm>
#include <map>

namespace melisma {
namespace {

/// What the segmentation's word is worth, in likeness: that two voices of a window are two people,
constexpr float kApartBySegmentation = 0.1F;
/// and that the phrases of one are one person's.
constexpr float kOneBySegmentation = 0.1F;
/// A shorter silence does not end a turn. In seconds.
constexpr double kLongestBreath = 0.5;

/// Those that say most choose first.
std::vector<int> identify(const WindowVoices& voices, std::span<const VoicePrint> speakers) {
  std::vector<int> chosen;
  std::map<int, int> main_speakers;  // By the voice's number.
  for (const HeardVoice& voice : voices) {
    std::vector<float> merits;
    merits.reserve(speakers.size());
    for (const VoicePrint& speaker : speakers) merits.push_back(likeness(voice.print, speaker));
    for (const auto& [number, speaker] : main_speakers)
      merits[speaker] += number == voice.number ? kOneBySegmentation : -kApartBySegmentation;
    chosen.push_back(static_cast<int>(std::ranges::max_element(merits) - merits.begin()));
    main_speakers.emplace(voice.number, chosen.back());
  }
  return chosen;
}

}  // namespace

void add_turns(const HeardStretch& stretch, std::span<const VoicePrint> speakers,
               std::vector<NumberedTurn>& turns) {
  std::map<int, std::vector<FrameRange>> phrases;  // By speaker.
  for (const WindowVoices& voices : stretch.windows) {
    for (size_t i = 0; const int speaker : identify(voices, speakers))
      std::ranges::copy(voices[i++].phrases, std::back_inserter(phrases[speaker]));
  }
  const auto time_of = [&](int64_t frame) {
    const int64_t sample = SpeakerNetworks::kFirstSample + frame * SpeakerNetworks::kFrameStep;
    return stretch.start + static_cast<double>(sample) / kSampleRate;
  };
  for (auto& [speaker, own] : phrases) {
    std::ranges::sort(own, {}, &FrameRange::begin);
    for (const FrameRange& phrase : own) {
      if (&phrase == own.data() || time_of(phrase.begin) - turns.back().end > kLongestBreath)
        turns.push_back({time_of(phrase.begin), 0, speaker, stretch.origin});
      turns.back().end = std::max(turns.back().end, time_of(phrase.end));
    }
  }
}

}  // namespace melisma
