// A window's tokens as segments, by its timestamp tokens.
#pragma once

#include <span>
#include <vector>

#include "models/whisper/tokenizer.h"
#include "models/window.h"

namespace melisma::whisper {

/// Whether the last two tokens are text and then a timestamp: the model heard no more after it.
bool has_lone_ending(std::span<const int32_t> tokens, const SpecialTokens& special);

/// The tokens that go into segments. An unfinished segment after a finished one is left for the
/// next window.
std::span<const int32_t> kept_tokens(std::span<const int32_t> tokens, const SpecialTokens& special);

std::vector<int32_t> text_tokens(std::span<const int32_t> tokens, const SpecialTokens& special);

struct TimedSegments {
  std::vector<Segment> segments;
  int64_t frames_used = 0;
};

/// For a window of `frames` that starts at frame `seek`.
TimedSegments cut_at_timestamps(const Tokenizer& tokenizer, const WindowResult& result,
                                int64_t seek, int64_t frames);

}  // namespace melisma::whisper
