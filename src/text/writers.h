#pragma once

#include <functional>
#include <string_view>

#include "melisma/writers.h"

namespace melisma {

/// Takes a document piece by piece, so that hours of it are never in memory at once.
using TextSink = std::function<void(std::string_view)>;

void write_in_pieces(const Transcript& transcript, Format format, const WriterOptions& options,
                     const TextSink& sink);

}  // namespace melisma
