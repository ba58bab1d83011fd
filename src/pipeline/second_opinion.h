#pragma once

#include "pipeline/speech_track.h"
#include "pipeline/stream_context.h"

namespace melisma {

/// Asks the stream's model, at a fifth of a window's cost. Empty if that does not listen, or if the
/// options make the voice detector stricter than usual, which this would undo.
SecondOpinion second_opinion_of(StreamContext& stream);

}  // namespace melisma
