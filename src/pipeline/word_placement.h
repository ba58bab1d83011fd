#pragma once

#include <span>

#include "pipeline/excerpt.h"
#include "text/words.h"

namespace melisma {

/// Takes words whose tokens are timed by the onsets of attention, from the excerpt's start. Each
/// then lasts from its first sound to the next word or the next pause, whichever comes first.
void move_onto_speech(const Excerpt& excerpt, std::span<AlignedWord> words);

}  // namespace melisma
