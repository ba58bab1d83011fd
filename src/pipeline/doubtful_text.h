// A model that cannot name the language writes all of a window in one, and writes something for a
// language that it lacks. Its confidence is what shows either.
#pragma once

#include <optional>
#include <span>

#include "models/window.h"
#include "text/frames.h"
#include "text/words.h"

namespace melisma {

/// The least probable of several segments, if it may be in another language than the rest.
std::optional<FrameRange> find_odd_segment(std::span<const AlignedWord> words);

/// Whether the parts of a window gave clearly more probable words than it did, and about as many.
bool is_better(std::span<const AlignedWord> parts, std::span<const AlignedWord> whole);

/// Whether the text is as improbable as that for a language that the model lacks.
bool is_gibberish(const WindowResult& result);

}  // namespace melisma
