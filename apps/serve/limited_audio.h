#pragma once

#include <atomic>
#include <memory>

#include "melisma/audio.h"
#include "order.h"
#include "upload.h"

namespace melisma::serve {

/// The order's audio. Opening it, or else reading it if its header understates its length, throws
/// ApiError if it is longer than `max_seconds`, or the channels and tracks that the order asks to
/// have heard apart are together.
std::unique_ptr<AudioSource> open_limited_audio(const Upload& upload, const Order& order,
                                                double max_seconds, const WarningHandler& warn,
                                                const std::atomic<bool>& cancel);

}  // namespace melisma::serve
