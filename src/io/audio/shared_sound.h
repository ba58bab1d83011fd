// Where one source is in the middle: alike in both channels, and more than a background.
#pragma once

#include "io/audio/backlog.h"
#include "io/audio/echo_canceller.h"

namespace melisma::io {

/// The hops in which it is the loudest sound. This costs next to nothing.
Flags find_plainly_shared(const Backlog& backlog);

/// Also those in which it shows only between the partials of louder sounds at the sides.
Flags find_shared(const Backlog& backlog, const Sides& sides);

}  // namespace melisma::io
