// Options as they are whatever the model.
#pragma once

#include "melisma/transcriber.h"

namespace melisma {

/// The mode that the options ask for, by name or by what they need.
Mode mode_of(const TranscribeOptions& options);

/// Whether the one language that is named is `auto`.
bool is_automatic(const TranscribeOptions& options);

}  // namespace melisma
