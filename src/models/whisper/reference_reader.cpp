#include "models/whisper/reference_reader.h"

#include <algorithm>
#include <cmath>

#include "melisma/text.h"
#include "models/whisper/hallucinations.h"
#include "models/whisper/log_mel.h"
#include "models/whisper/timestamps.h"

namespace melisma::whisper {
namespace {

/// Of the words that take any time, and at most 0.7 s.
double median_duration(const std::vector<AlignedWord>& words) {
  std::vector<double> durations;
  for (const Word& word : words) {
    if (word.end != word.start) durations.push_back(word.end - word.start);
  }
  if (durations.empty()) return 0;
  std::ranges::sort(durations);
  return std::min(0.7,
                  (durations[(durations.size() - 1) / 2] + durations[durations.size() / 2]) / 2);
}

void shorten_at_sentence_ends(double longest, std::vector<AlignedWord>& words) {
  const auto is_end = [](const Word& word) {
    return std::string_view(".。!！?？").find(word.text) != std::string_view::npos;
  };
  for (size_t i = 1; i < words.size(); ++i) {
    Word& word = words[i];
    if (word.end - word.start <= longest) continue;
    if (is_end(word)) {
      word.end = word.start + longest;
    } else if (is_end(words[i - 1])) {
      word.start = word.end - longest;
    }
  }
}

void reconcile(double median, double speech_end, Segment& segment) {
  const double longest = 2 * median;
  Word& first = segment.words.front();
  Word* second = segment.words.size() > 1 ? &segment.words[1] : nullptr;
  if (first.end - speech_end > 4 * median &&
      (first.end - first.start > longest || (second && second->end - first.start > 2 * longest))) {
    if (second && second->end - second->start > longest) {
      first.end = second->start = std::max(second->end / 2, second->end - longest);
    }
    first.start = std::max(0.0, first.end - longest);
  }
  if (segment.start < first.end && segment.start - 0.5 > first.start) {
    first.start = std::max(0.0, std::min(first.end - median, segment.start));
  } else {
    segment.start = first.start;
  }
  Word& last = segment.words.back();
  if (segment.end > last.start && segment.end + 0.5 < last.end) {
    last.end = std::max(last.start + median, segment.end);
  } else {
    segment.end = last.end;
  }
}

double to_hundredths(double seconds) { return std::nearbyint(seconds * 100) / 100; }

std::optional<double> end_of_words(const std::vector<Segment>& segments) {
  for (auto segment = segments.rbegin(); segment != segments.rend(); ++segment) {
    if (!segment->words.empty()) return segment->words.back().end;
  }
  if (segments.empty()) return {};
  return segments.back().end;
}

}  // namespace

void add_words(const TranscribeOptions& options, const Tokenizer& tokenizer,
               const WindowResult& result, double speech_end, std::vector<Segment>& segments) {
  std::vector<AlignedWord> words = split_words(tokenizer, result.alignment, result.language.index);
  const double median = median_duration(words);
  shorten_at_sentence_ends(2 * median, words);
  join_punctuation(options, words);

  auto next = words.begin();
  for (Segment& segment : segments) {
    const size_t tokens = text_tokens(segment.tokens, tokenizer.special()).size();
    for (size_t taken = 0; taken < tokens && next != words.end(); taken += next++->tokens.size()) {
      if (next->text.empty()) continue;
      segment.words.push_back({next->text, to_hundredths(seconds_of(segment.seek) + next->start),
                               to_hundredths(seconds_of(segment.seek) + next->end),
                               next->probability});
    }
    if (segment.words.empty()) continue;
    reconcile(median, speech_end, segment);
    speech_end = segment.end;
  }
}

std::optional<int64_t> ReferenceReader::time_words(const WindowResult& result,
                                                   const FrameRange& window,
                                                   std::vector<Segment>& segments) {
  add_words(options_, tokenizer_, result, speech_end_, segments);
  const std::optional<double> threshold = options_.hallucination_silence_threshold;
  const double end = end_of_words(segments).value_or(0);
  std::optional<int64_t> next;
  if (!has_lone_ending(result.hypothesis.tokens, tokenizer_.special()) &&
      end > seconds_of(window.begin)) {
    const bool little_is_left =
        threshold && seconds_of(window.begin + kWindowFrames) - end <= *threshold;
    next = little_is_left ? window.end : nearest_frame(end);
  }
  if (threshold) {
    if (const auto resume = SilenceRule{*threshold, window, frames_, speech_end_}.apply(segments))
      next = resume;
  }
  speech_end_ = end_of_words(segments).value_or(speech_end_);
  return next;
}

SequentialReader::Step ReferenceReader::read(const WindowResult& result, const FrameRange& window) {
  auto [segments, frames_used] = cut_at_timestamps(tokenizer_, result, window.begin, window.size());
  int64_t next = window.begin + frames_used;
  if (options_.word_timestamps) next = time_words(result, window, segments).value_or(next);
  for (Segment& segment : segments) {
    if (segment.start != segment.end && !strip(segment.text).empty()) continue;
    segment.text.clear();
    segment.tokens.clear();
    segment.token_logprobs.clear();
    segment.words.clear();
  }
  return {std::move(segments), next};
}

}  // namespace melisma::whisper
