#pragma once

#include <optional>
#include <span>

#include "decode/words.h"
#include "pipeline/window_cutter.h"

namespace melisma {

/// If the words leave out a stretch of the excerpt's speech, the frame at which to split it so that
/// the model must start or end with that stretch.
/// `pauses_known` is false where all the audio counts as speech; only its end is then looked at.
std::optional<int64_t> cut_at_lost_speech(const Excerpt& excerpt,
                                          std::span<const AlignedWord> words, bool pauses_known);

}  // namespace melisma
