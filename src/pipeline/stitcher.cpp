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

void Stitcher::add(HeardWindow heard) {
  const auto window = std::make_shared<HeardWindow>(std::move(heard));
  const Excerpt& excerpt = window->excerpt;
  const AudioOrigin& origin = window->origin;
  for (const FrameRange& lost : window->reading.lost)
    report_lost_speech(stream_, origin, lost.shifted(excerpt.start));
  const std::vector<AlignedWord>& words = window->reading.words;
  report_gibberish(stream_, origin, gibberish_[origin].find(words, excerpt.start));
  if (const auto tail =
          std::ranges::find(tails_, origin, [](const Run& run) { return run.window->origin; });
      tail != tails_.end()) {
    Due& due = due_.emplace_back(Due{*tail});
    tails_.erase(tail);
    if (!words.empty() && needs_hearing(*due.run.window, *window))
      due.seam = hear_seam(due.run, *window);
    if (due.seam.valid()) due.next = window;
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
    due_.push_back({{window, done, count}});
    done += count;
  }
  if (waits) tails_.push_back({window, done, words.size() - done});
}

void Stitcher::release(int64_t frame) {
  int64_t earliest = frame;
  const auto hold_back = [&](const Run& run) {
    earliest = std::min(earliest, frame_of(*run.window, run.words().front().start));
  };
  std::erase_if(tails_, [&](const Run& tail) {
    const bool is_final = frame > frame_of(*tail.window, tail.words().back().end) + kLongPause;
    is_final ? due_.push_back({tail}) : hold_back(tail);
    return is_final;
  });
  for (; !due_.empty(); due_.pop_front()) {
    auto& [run, next, seam] = due_.front();
    if (next) {
      if (frame != kNever && seam.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
        break;
      mend_seam(*run.window, *next, stream_.wait(std::move(seam)));
    }
    emit(run);
  }
  for (const Due& due : due_) hold_back(due.run);
  stream_.transcript().release(std::min(seconds_of(earliest), stream_.duration()));
}

void Stitcher::emit(const Run& run) {
  const HeardWindow& window = *run.window;
  const WindowResult& result = window.reading.result;
  Segment segment = result.segment_of(run.words(), window.excerpt.start);
  if (strip(segment.text).empty()) return;
  stream_.transcript().heard(result.language, segment.end - segment.start);
  stream_.transcript().add(std::move(segment), window.origin, result.language.index,
                           seconds_of(window.excerpt.start + window.excerpt.frames()));
}

bool Stitcher::needs_hearing(HeardWindow& before, const HeardWindow& after) const {
  AlignedWord& last = before.reading.words.back();
  const AlignedWord& first = after.reading.words.front();
  const int64_t pause = frame_of(after, first.start) - frame_of(before, last.end);
  if (pause >= kLongPause ||
      before.reading.result.language.index != after.reading.result.language.index) {
    return false;
  }
  if (!without_stop(last)) return initial_case(first.text) == LetterCase::upper;
  if (initial_case(first.text) == LetterCase::lower) {
    if (pause < kShortPause) respell(last, without_mark(last), stream_.vocabulary());
    return pause >= kShortPause;
  }
  const bool is_sure = std::exp(last.logprobs.back() + first.logprobs.front()) > kSure;
  return pause < kShortPause && !(is_sure && pause >= kBreath);
}

void Stitcher::mend_seam(HeardWindow& before, HeardWindow& after,
                         const WindowResult& result) const {
  const Vocabulary& vocabulary = stream_.vocabulary();
  AlignedWord& last = before.reading.words.back();
  AlignedWord& first = after.reading.words.front();
  const bool has_stop = without_stop(last).has_value();
  const std::string bare = without_mark(last);
  const bool goes_on = initial_case(first.text) == LetterCase::lower;
  std::string heard;  // What follows the last word but for its mark.
  if (stream_.abilities().prefix_tokens > 0) {
    heard = vocabulary.decode(result.hypothesis.tokens);
  } else {
    std::vector<AlignedWord> words =
        split_words(vocabulary, result.alignment, result.language.index);
    join_punctuation(stream_.options(), words);
    heard = text_after(words, last, first);
  }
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

std::future<WindowResult> Stitcher::hear_seam(const Run& run, const HeardWindow& after) {
  const Vocabulary& vocabulary = stream_.vocabulary();
  const HeardWindow& before = *run.window;
  const std::span<const AlignedWord> tail = run.words();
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
  return stream_.submit({.features = features,
                         .start = before.excerpt.start,
                         .attempt = {.shortcuts = stream_.unwritten_shortcuts(),
                                     .levels = levels_of(both),
                                     .language = before.reading.result.language,
                                     .prefix = std::move(prefix),
                                     .max_tokens = is_led ? 3 : Attempt().max_tokens}});
}

}  // namespace melisma
