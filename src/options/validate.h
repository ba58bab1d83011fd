// Options as they are whatever the model.
#pragma once

#include "melisma/transcriber.h"

namespace melisma {

/// Whether the one language that is named is `auto`.
bool is_automatic(const TranscribeOptions& options);

}  // namespace melisma
