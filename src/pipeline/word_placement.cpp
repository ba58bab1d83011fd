#include "pipeline/word_placement.h"

#include <algorithm>
#include <cmath>

#include "text/letters.h"
#include "text/sentences.h"

namespace melisma {
namespace {

// In frames.
/// Attention rises once a token can be recognised, which is about one sound into it.
constexpr int64_t kAttentionLag = 5;
/// Longer than the closure of a consonant.
constexpr int64_t kMinPause = 12;
/// A token takes between these, so an earlier pause is not its end, and later sound is not it.
constexpr int64_t kShortestToken = 8;
constexpr int64_t kLongestToken = 120;
/// The voice detector's edges are no more exact than this.
constexpr int64_t kDetectorSlack = 15;
/// A word is given at least this long, at the cost of the next.
constexpr int64_t kShortestWord = 4;
/// The words of a phrase lie closer together than this, and a word holds no pause of half of it.
constexpr int64_t kGap = 100;
/// What a word that is moved across a gap is given.
constexpr int64_t kBriefWord = 15;
constexpr size_t kMostAdrift = 3;
/// Shares of the window's median focus, under which a word is not where the model heard it.
constexpr float kWeakFocus = 0.5F;
constexpr float kWeakFocusOfAnOpening = 0.75F;

/// Where it is quiet for a while, or where the voice detector heard only noise.
std::vector<FrameRange> find_pauses(const Excerpt& excerpt) {
  std::vector<float> sorted = excerpt.loudness;
  std::ranges::sort(sorted);
  // A quarter of the way from the background, which digital silence must not stand for, to speech.
  const float loud = sorted[sorted.size() * 19 / 20];
  const float background = std::max(sorted[sorted.size() / 20], loud - 50);
  const float threshold = background + (loud - background) / 4;

  std::vector<bool> sounds(excerpt.frames());
  for (const FrameRange& speech : excerpt.speech) {
    const int64_t end = std::min(excerpt.frames(), speech.end + kDetectorSlack);
    for (int64_t frame = std::max<int64_t>(0, speech.begin - kDetectorSlack); frame < end;
         ++frame) {
      sounds[frame] = excerpt.loudness[frame] >= threshold;
    }
  }
  std::vector<FrameRange> pauses;
  for (int64_t begin = 0, frame = 0; frame <= excerpt.frames(); ++frame) {
    if (frame < excerpt.frames() && !sounds[frame]) continue;
    if (frame - begin >= kMinPause) pauses.push_back({begin, frame});
    begin = frame + 1;
  }
  return pauses;
}

/// The frames at which a word's first and last tokens begin.
struct Onsets {
  int64_t first;
  int64_t last;
};

/// Each word lasts from its first sound to the next word or the next pause.
std::vector<FrameRange> place(std::span<const Onsets> onsets, std::span<const FrameRange> pauses,
                              int64_t frames) {
  std::vector<FrameRange> places;
  for (size_t i = 0; i < onsets.size(); ++i) {
    int64_t start = std::max(onsets[i].first, places.empty() ? 0 : places.back().end);
    int64_t end = i + 1 < onsets.size() ? onsets[i + 1].first : frames;
    for (const FrameRange& pause : pauses) {
      if (pause.begin <= start && start < pause.end && pause.end < end) start = pause.end;
    }
    const int64_t last_token = std::max(start, onsets[i].last);
    end = std::min(end, last_token + kLongestToken);
    const int64_t earliest_end = last_token + kShortestToken;
    for (const FrameRange& pause : pauses) {
      const bool is_inside = pause.begin > start && pause.size() >= kGap / 2;
      if (is_inside) {
        end = std::min(end, std::max(pause.begin, start + kShortestToken));
      } else if (pause.end > earliest_end + kMinPause) {
        end = std::min(end, std::max(pause.begin, earliest_end));
      }
    }
    places.push_back({start, std::max(end, start + kShortestWord)});
  }
  return places;
}

/// Which words are not where they were spoken. While the model waits out a pause, its attention
/// rests faintly on the sound before it, and the word that it writes next is timed there.
std::vector<bool> find_adrift(const Excerpt& excerpt, std::span<const AlignedWord> words,
                              std::span<const FrameRange> places) {
  std::vector<float> focuses;
  for (const AlignedWord& word : words) focuses.push_back(word.focus);
  std::ranges::sort(focuses);
  const float usual = focuses[focuses.size() / 2];

  std::vector<bool> adrift;
  for (size_t i = 0; i < words.size(); ++i) {
    const FrameRange& place = places[i];
    const bool opens = i == 0 || ends_sentence(words[i - 1].text) ||
                       initial_case(words[i].text) == LetterCase::upper;
    const bool is_weak = words[i].focus < usual * (opens ? kWeakFocusOfAnOpening : kWeakFocus);
    // The word that would stay behind is the next one if this closes a sentence.
    const size_t other = ends_sentence(words[i].text) ? i + 1 : i - 1;
    const auto is_its_own = [&](const FrameRange& speech) {
      return speech.within(place).size() > 0 &&
             (other >= words.size() || speech.within(places[other]).size() == 0);
    };
    const bool is_on_speech =
        excerpt.speech_frames({place.begin - kDetectorSlack, place.end + kDetectorSlack}) > 0;
    const bool has_own_speech = std::ranges::any_of(excerpt.speech, is_its_own);
    adrift.push_back(!is_on_speech || (is_weak && (opens || !has_own_speech)));
  }
  return adrift;
}

/// Brings words that are adrift across a gap to the rest of their phrase.
void rejoin_phrases(std::span<const AlignedWord> words, std::span<const FrameRange> places,
                    const std::vector<bool>& adrift, std::span<Onsets> onsets) {
  const auto is_closed = [&](size_t i) {
    return trailing_punctuation(words[i].text) < words[i].text.size();
  };
  for (size_t i = 0; i < words.size(); ++i) {
    if (onsets[i].last - places[i].end >= kGap / 2 && adrift[i])  // Its own tokens lie apart.
      onsets[i].first = onsets[i].last - kBriefWord;
    if (i == 0 || places[i].begin - places[i - 1].end < kGap) continue;
    if (!is_closed(i - 1) && ends_sentence(words[i].text) && adrift[i] && !adrift[i - 1]) {
      onsets[i].first = onsets[i].last =
          std::max(onsets[i - 1].last + kShortestToken, places[i - 1].end - kBriefWord);
      continue;
    }
    int64_t start = places[i].begin;
    for (size_t word = i; word-- > 0 && word + kMostAdrift >= i;) {
      const bool opens = word == 0 || ends_sentence(words[word - 1].text);
      if (!adrift[word] || ends_sentence(words[word].text) || (is_closed(word) && !opens)) break;
      onsets[word].first = onsets[word].last = start -= kBriefWord;
      onsets[i].first = std::max(onsets[i].first, places[i].begin + kShortestWord);
      if (opens || initial_case(words[word].text) == LetterCase::upper) break;
    }
  }
}

}  // namespace

void move_onto_speech(const Excerpt& excerpt, std::span<AlignedWord> words) {
  if (words.empty()) return;
  const std::vector<FrameRange> pauses = find_pauses(excerpt);
  const auto frame_of = [](double seconds) {
    return std::max<int64_t>(0, nearest_frame(seconds) - kAttentionLag);
  };
  std::vector<Onsets> onsets;
  for (const AlignedWord& word : words)
    onsets.push_back({frame_of(word.start), frame_of(word.last_token_start)});
  std::vector<FrameRange> places = place(onsets, pauses, excerpt.frames());
  rejoin_phrases(words, places, find_adrift(excerpt, words, places), onsets);
  places = place(onsets, pauses, excerpt.frames());
  for (size_t i = 0; i < words.size(); ++i) {
    words[i].start = seconds_of(places[i].begin);
    words[i].end = seconds_of(places[i].end);
  }
}

}  // namespace melisma
