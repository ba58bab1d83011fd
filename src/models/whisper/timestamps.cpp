#include "models/whisper/timestamps.h"

#include <algorithm>

#include "models/whisper/log_mel.h"

namespace melisma::whisper {
namespace {

/// The index of the second of each two adjacent timestamps.
std::vector<size_t> cuts_of(std::span<const int32_t> tokens, const SpecialTokens& special) {
  std::vector<size_t> cuts;
  for (size_t i = 1; i < tokens.size(); ++i) {
    if (std::min(tokens[i - 1], tokens[i]) >= special.first_timestamp) cuts.push_back(i);
  }
  return cuts;
}

/// Of tokens [begin, end) of a window that starts at frame `seek`, without times.
Segment make_segment(const Tokenizer& tokenizer, const WindowResult& result, int64_t seek,
                     size_t begin, size_t end) {
  const auto tokens = std::span(result.hypothesis.tokens).subspan(begin, end - begin);
  const auto logprobs = std::span(result.hypothesis.logprobs).subspan(begin, end - begin);
  Segment segment = result.empty_segment(seek);
  segment.text = tokenizer.decode(text_tokens(tokens, tokenizer.special()));
  segment.tokens.assign(tokens.begin(), tokens.end());
  segment.token_logprobs.assign(logprobs.begin(), logprobs.end());
  return segment;
}

}  // namespace

std::vector<int32_t> text_tokens(std::span<const int32_t> tokens, const SpecialTokens& special) {
  std::vector<int32_t> text(tokens.begin(), tokens.end());
  std::erase_if(text, [&](int32_t token) { return token >= special.end; });
  return text;
}

bool has_lone_ending(std::span<const int32_t> tokens, const SpecialTokens& special) {
  return tokens.size() >= 2 && tokens.back() >= special.first_timestamp &&
         tokens[tokens.size() - 2] < special.first_timestamp;
}

std::span<const int32_t> kept_tokens(std::span<const int32_t> tokens,
                                     const SpecialTokens& special) {
  const std::vector<size_t> cuts = cuts_of(tokens, special);
  return cuts.empty() || has_lone_ending(tokens, special) ? tokens : tokens.first(cuts.back());
}

TimedSegments cut_at_timestamps(const Tokenizer& tokenizer, const WindowResult& result,
                                int64_t seek, int64_t frames) {
  const SpecialTokens& special = tokenizer.special();
  const std::vector<int32_t>& tokens = result.hypothesis.tokens;
  const auto step_of = [&](int32_t token) { return std::max(0, token - special.first_timestamp); };
  // In the reference's arithmetic, so that the digits in JSON are its digits.
  const auto time_of = [&](int32_t token) { return seconds_of(seek) + step_of(token) * 0.02; };

  TimedSegments timed{{}, frames};
  std::vector<size_t> cuts = cuts_of(tokens, special);
  if (cuts.empty()) {
    Segment& whole =
        timed.segments.emplace_back(make_segment(tokenizer, result, seek, 0, tokens.size()));
    const auto last = std::find_if(tokens.rbegin(), tokens.rend(),
                                   [&](int32_t token) { return token >= special.first_timestamp; });
    whole.start = seconds_of(seek);
    whole.end = last != tokens.rend() && step_of(*last) > 0 ? time_of(*last)
                                                            : whole.start + seconds_of(frames);
    return timed;
  }
  if (has_lone_ending(tokens, special)) {
    cuts.push_back(tokens.size());
  } else {
    timed.frames_used = step_of(tokens[cuts.back() - 1]) * kFramesPerPosition;
  }
  size_t begin = 0;
  for (const size_t end : cuts) {
    Segment& segment =
        timed.segments.emplace_back(make_segment(tokenizer, result, seek, begin, end));
    segment.start = time_of(tokens[begin]);
    segment.end = time_of(tokens[end - 1]);
    begin = end;
  }
  return timed;
}

}  // namespace melisma::whisper
