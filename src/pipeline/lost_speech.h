// Speech that a window's words do not account for.
#pragma once

#include <span>
#include <vector>

#include "pipeline/excerpt.h"
#include "text/words.h"

namespace melisma {

/// Frames of speech. No word is shorter, as the detector hears it, and most of its mistakes are.
inline constexpr int64_t kShortestVoice = 30;

/// The stretches of the excerpt's speech that the words leave out, in order. Where pauses are not
/// known, only its end is looked at, and only if there are words.
std::vector<FrameRange> find_lost_speech(const Excerpt& excerpt,
                                         std::span<const AlignedWord> words);

/// Whether 0.75 s of speech have no words. That is too little to call lost, or to split a
/// window for, but it is how a shortcut drops the end of a sentence.
bool skips_a_moment(const Excerpt& excerpt, std::span<const AlignedWord> words);

/// The frames at which to split, in order, so that the model hears a lost stretch alone. The
/// excerpt has two seconds or more.
std::vector<int64_t> cuts_around(const Excerpt& excerpt, const FrameRange& lost);

/// Whether the words have a phrase so often in a row that the model may have lost count.
bool recites(const Excerpt& excerpt, std::span<const AlignedWord> words);

}  // namespace melisma
