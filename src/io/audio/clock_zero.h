#pragma once

#include <optional>

#include "io/audio/container.h"

namespace melisma::io {

/// When the earliest of the pictures and other sounds that play with a stream begins, in seconds on
/// their common clock. A player counts from there. Nothing if the stream plays alone.
/// Reads the start of the file again, so a pipe must still be keeping it.
std::optional<double> find_start_of_companions(const Container& container, int stream_index);

}  // namespace melisma::io
