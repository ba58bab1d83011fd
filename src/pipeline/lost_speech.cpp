#include "pipeline/lost_speech.h"

#include <algorithm>

#include "text/letters.h"

namespace melisma {
namespace {

/// Speech that goes on for longer than this after the last word has been left out.
constexpr int64_t kLostAtTheEnd = 2 * kFramesPerSecond;
/// So has this much speech before a word, not counting its pauses. Laughs and hums are shorter.
constexpr int64_t kLostWithin = 2 * kFramesPerSecond;
/// With no words at all, this much is more than the detector hears in music and noise.
constexpr int64_t kLostAlone = kFramesPerSecond;

/// So long a stretch is halved, since much of it might be lost again.
constexpr int64_t kLostAgain = 12 * kFramesPerSecond;

/// From the first to the last speech in a range that has some.
FrameRange speech_in(const Excerpt& excerpt, const FrameRange& range) {
  const std::vector<FrameRange> speech = regions_within(excerpt.speech, range);
  return FrameRange{speech.front().begin, speech.back().end}.shifted(range.begin);
}

/// Whether the region of speech just before or after some words has none, and is long enough to be
/// them again, if they are `turns` of a phrase.
bool may_be_said_again(const Excerpt& excerpt, std::span<const AlignedWord> all,
                       std::span<const AlignedWord> phrases, size_t turns) {
  const auto frames_of = [](const Word& first, const Word& last) {
    return FrameRange{nearest_frame(first.start), nearest_frame(last.end)};
  };
  const FrameRange said = frames_of(phrases.front(), phrases.back());
  const int64_t turn = excerpt.speech_frames(said) / static_cast<int64_t>(turns);
  const auto is_unwritten = [&](const FrameRange& region) {
    return region.size() >= std::max(kShortestVoice, turn / 2) &&
           std::ranges::none_of(all, [&](const Word& word) {
             return region.within(frames_of(word, word)).size() > 0;
           });
  };
  const auto first = std::ranges::upper_bound(excerpt.speech, said.begin, {}, &FrameRange::end);
  const auto after = std::ranges::lower_bound(excerpt.speech, said.end, {}, &FrameRange::begin);
  return (first != excerpt.speech.begin() && is_unwritten(first[-1])) ||
         (after != excerpt.speech.end() && is_unwritten(*after));
}

}  // namespace

std::vector<FrameRange> find_lost_speech(const Excerpt& excerpt,
                                         std::span<const AlignedWord> words) {
  std::vector<FrameRange> lost;
  int64_t heard_until = 0;
  for (const AlignedWord& word : words) {
    const FrameRange before{heard_until, nearest_frame(word.start)};
    if (excerpt.pauses_known && excerpt.speech_frames(before) > kLostWithin)
      lost.push_back(speech_in(excerpt, before));
    heard_until = nearest_frame(word.end);
  }
  const FrameRange rest{heard_until, excerpt.frames()};
  const int64_t speech = excerpt.speech_frames(rest);
  if (words.empty()
          ? excerpt.pauses_known && speech >= kLostAlone
          : speech >= kShortestVoice && excerpt.speech.back().end - heard_until > kLostAtTheEnd) {
    lost.push_back(speech_in(excerpt, rest));
  }
  return lost;
}

bool skips_a_moment(const Excerpt& excerpt, std::span<const AlignedWord> words) {
  constexpr int64_t kMoment = 3 * kFramesPerSecond / 4;
  if (!excerpt.pauses_known) return false;
  int64_t heard_until = 0;
  for (const AlignedWord& word : words) {
    if (excerpt.speech_frames({heard_until, nearest_frame(word.start)}) > kMoment) return true;
    heard_until = nearest_frame(word.end);
  }
  return excerpt.speech_frames({heard_until, excerpt.frames()}) > kMoment;
}

std::vector<int64_t> cuts_around(const Excerpt& excerpt, const FrameRange& lost) {
  constexpr int64_t kHalfSecond = kFramesPerSecond / 2;  // No part is shorter.
  const int64_t frames = excerpt.frames();
  std::vector<int64_t> cuts;
  const auto add = [&](int64_t cut) {
    if (cuts.empty() || cut - cuts.back() >= kHalfSecond) cuts.push_back(cut);
  };
  const auto add_before = [&](int64_t speech) {
    const int64_t around = std::clamp(speech, kFramesPerSecond, frames - kFramesPerSecond);
    add(excerpt.best_cut({std::max(around - kFramesPerSecond, kHalfSecond), around + kHalfSecond}));
  };
  if (lost.begin > excerpt.speech.front().begin) add_before(lost.begin);
  if (lost.size() > kLostAgain) add(lost.begin + excerpt.part(lost).middle_cut());
  const std::vector<FrameRange> later = regions_within(excerpt.speech, {lost.end, frames});
  if (!later.empty()) add_before(lost.end + later[0].begin);
  if (cuts.empty()) add(excerpt.middle_cut());
  return cuts;
}

bool recites(const Excerpt& excerpt, std::span<const AlignedWord> words) {
  // Written once, and too short for the rest to be found as lost speech.
  if (words.size() > 1 && excerpt.speech_frames() <= 2 * kLostWithin &&
      may_be_said_again(excerpt, words, words, 1)) {
    return true;
  }
  std::vector<std::u32string> letters;
  for (const AlignedWord& word : words) letters.push_back(letters_of(word.text));
  for (size_t period = 1; 2 * period <= words.size(); ++period) {
    size_t repeated = 0;
    for (size_t i = period; i < words.size(); ++i) {
      repeated = letters[i] == letters[i - period] ? repeated + 1 : 0;
      const size_t turns = repeated / period + 1;
      if (turns < 2) continue;
      const auto phrases = words.first(i + 1).last(turns * period);
      // A stutter or "no, no, no" is too brief to be cut up.
      if (phrases.back().end - phrases.front().start < 2) continue;
      if (turns > 2 || may_be_said_again(excerpt, words, phrases, turns)) return true;
    }
  }
  return false;
}

}  // namespace melisma
