#pragma once

#include "pipeline/run.h"

namespace melisma {

/// Asks the run's model, at a fifth of a window's cost. Empty if the options make the voice
/// detector stricter than usual, which this would undo.
SecondOpinion second_opinion_of(Run& run);

}  // namespace melisma
