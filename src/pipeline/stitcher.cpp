#include "pipeline/stitcher.h"

#include <algorithm>

#include "melisma/text.h"
#include "pipeline/levels.h"
#include "pipeline/unheard.h"
#include "text/letters.h"
#include "text/sentences.h"

namespace melisma {
namespace {

// Pauses at a seam, in frames.
/// No sentence ends without this much.
constexpr int64_t kBreath = 15;
/// After a longer one, a stop that is followed by a capital is believed.
constexpr int64_t kShortPause = 70;
/// After a longer one, any stop is.
constexpr int64_t kLongPause = 200;

/// A stop and the capital after it are believed if they are together more likely than this.
constexpr double kSure = 0.65;
/// Seconds of speech that are heard again on each side of a seam.
constexpr double kSeamReach = 2;

/// The word without the full stop or ellipsis that closes a sentence with it, if one does.
std::optional<std::string> without_stop(const Word& word) {
  const size_t end = trailing_punctuation(word.text);
  const std::string_view mark = std::string_view(word.text).substr(end);
  const bool is_stop = mark == "." || mark == "..." || mark == "…" || mark == "。" || mark == "।";
  if (!is_stop || letters_of(word.text).empty() || is_abbreviation(word.text)) return {};
  return word.text.substr(0, end);
}

std::string without_mark(const Word& word) {
  return word.text.substr(0, trailing_punctuation(word.text));
}

bool is_unclosed(const Word& word) {
  const std::string bare = without_mark(word);
  return word.text == bare || word.text == bare + ',';
}

/// The mark after `last` and then the next word, where `heard` has `last` and `first` together.
std::string text_after(std::span<const AlignedWord> heard, const Word& last, const Word& first) {
  const auto found = std::ranges::adjacent_find(heard, [&](const Word& one, const Word& other) {
    return letters_of(one.text) == letters_of(last.text) &&
           letters_of(other.text) == letters_of(first.text);
  });
  if (found == heard.end()) return {};
  return found->text.substr(trailing_punctuation(found->text)) + found[1].text;
}

int64_t frame_of(const HeardWindow& window, double seconds) {
  return window.excerpt.start + nearest_frame(seconds);
}

}  // namespace

void Stitcher::add(HeardWindow window) {
  const Excerpt& excerpt = window.excerpt;
  for (const FrameRange& lost : window.reading.lost)
    report_lost_speech(stream_, window.origin, lost.shifted(excerpt.start));
  std::vector<AlignedWord>& words = window.reading.words;
  report_gibberish(stream_, window.origin, gibberish_[window.origin].find(words, excerpt.start));
  if (const auto tail = std::ranges::find(tails_, window.origin, &HeardWindow::origin);
      tail != tails_.end()) {
    if (!words.empty()) mend_seam(*tail, window);
    emit(*tail, tail->reading.words);
    tails_.erase(tail);
  }
  if (words.empty()) return;

  // A model that stops where the audio does leaves a sentence open, and starts the next window with
  // a capital all the same.
  const bool is_open = stream_.abilities().keeps_pace && is_unclosed(words.back());
  const bool waits = (is_open || without_stop(words.back())) &&
                     excerpt.next_speech - excerpt.speech.back().end < kLongPause;
  std::vector<size_t> counts = group_words(words);
  if (waits) counts.pop_back();
  size_t done = 0;
  for (const size_t count : counts) {
    emit(window, std::span(words).subspan(done, count));
    done += count;
  }
  words.erase(words.begin(), words.begin() + static_cast<ptrdiff_t>(done));
  if (waits) tails_.push_back(std::move(window));
}

void Stitcher::release(int64_t frame) {
  int64_t earliest = frame;
  std::erase_if(tails_, [&](const HeardWindow& tail) {
    const std::vector<AlignedWord>& words = tail.reading.words;
    const bool is_final = frame > frame_of(tail, words.back().end) + kLongPause;
    if (is_final) {
      emit(tail, words);
    } else {
      earliest = std::min(earliest, frame_of(tail, words.front().start));
    }
    return is_final;
  });
  stream_.transcript().release(std::min(seconds_of(earliest), stream_.duration()));
}

void Stitcher::emit(const HeardWindow& window, std::span<const AlignedWord> words) {
  const WindowResult& result = window.reading.result;
  Segment segment = result.segment_of(words, window.excerpt.start);
  if (strip(segment.text).empty()) return;
  stream_.transcript().heard(result.language, segment.end - segment.start);
  stream_.transcript().add(std::move(segment), window.origin, result.language.index,
                           seconds_of(window.excerpt.start + window.excerpt.frames()));
}

void Stitcher::mend_seam(HeardWindow& before, HeardWindow& after) {
  const Vocabulary& vocabulary = stream_.vocabulary();
  AlignedWord& last = before.reading.words.back();
  AlignedWord& first = after.reading.words.front();
  const int64_t pause = frame_of(after, first.start) - frame_of(before, last.end);
  if (pause >= kLongPause ||
      before.reading.result.language.index != after.reading.result.language.index) {
    return;
  }
  const bool has_stop = without_stop(last).has_value();
  const std::string bare = without_mark(last);
  const bool goes_on = initial_case(first.text) == LetterCase::lower;
  if (has_stop) {
    if (goes_on && pause < kShortPause) return respell(last, bare, vocabulary);
    const bool is_sure = std::exp(last.logprobs.back() + first.logprobs.front()) > kSure;
    if (!goes_on && (pause >= kShortPause || (is_sure && pause >= kBreath))) return;
  } else if (initial_case(first.text) != LetterCase::upper) {
    return;
  }

  const std::string heard = hear_seam(before, after);
  const size_t mark_end = leading_punctuation(heard);
  const Word marked{bare + heard.substr(0, mark_end)};
  const std::string_view next = std::string_view(heard).substr(mark_end);
  if (ends_sentence(marked.text) && goes_on)
    respell(first, with_initial(LetterCase::upper, first.text), vocabulary);
  if (next.empty() || (has_stop && ends_sentence(marked.text))) return;
  respell(last, marked.text, vocabulary);
  if (initial_case(next) == LetterCase::lower && !ends_sentence(marked.text))
    respell(first, with_initial(LetterCase::lower, first.text), vocabulary);
}

std::string Stitcher::hear_seam(const HeardWindow& before, const HeardWindow& after) {
  const Vocabulary& vocabulary = stream_.vocabulary();
  const std::vector<AlignedWord>& tail = before.reading.words;
  const std::vector<AlignedWord>& head = after.reading.words;
  const auto from = std::ranges::find_if(
      tail, [&](const Word& word) { return word.end > tail.back().end - kSeamReach; });
  std::string said;
  for (auto word = from; word + 1 != tail.end(); ++word) said += word->text;
  said += without_mark(tail.back());

  const int64_t left_end = before.excerpt.frames();
  const FrameRange left{std::min(nearest_frame(from->start), left_end - 1), left_end};
  const FrameRange right =
      FrameRange{0, nearest_frame(head[0].start + kSeamReach)}.within({0, after.excerpt.frames()});
  const int64_t frames = left.size() + right.size();
  const Abilities& abilities = stream_.abilities();
  // A model that cannot be led up to the seam writes all of it.
  const bool is_led = abilities.prefix_tokens > 0;
  std::vector<int32_t> prefix = vocabulary.encode(is_led ? said : "");
  if (frames > abilities.longest_window || prefix.size() > abilities.prefix_tokens) return {};
  const Tensor features =
      Tensor::empty(after.features.device(), {frames, after.features.extent(1)});
  ops::copy(before.features.slice(0, left.begin, left.end), features.slice(0, 0, left.size()));
  ops::copy(after.features.slice(0, 0, right.end), features.slice(0, left.size(), frames));

  Excerpt both{0, before.excerpt.part(left).loudness, {{0, frames}}};
  both.loudness.insert(both.loudness.end(), after.excerpt.loudness.begin(),
                       after.excerpt.loudness.begin() + right.end);
  const WindowResult result =
      stream_.wait(stream_.submit({.features = features,
                                   .start = before.excerpt.start,
                                   .attempt = {.shortcuts = stream_.unwritten_shortcuts(),
                                               .levels = levels_of(both),
                                               .language = before.reading.result.language,
                                               .prefix = std::move(prefix),
                                               .max_tokens = is_led ? 3 : Attempt().max_tokens}}));
  if (is_led) return vocabulary.decode(result.hypothesis.tokens);
  std::vector<AlignedWord> heard = split_words(vocabulary, result.alignment, result.language.index);
  join_punctuation(stream_.options(), heard);
  return text_after(heard, tail.back(), head[0]);
}

}  // namespace melisma
