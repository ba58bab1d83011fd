// The known speakers of a request.
#pragma once

#include "upload.h"

namespace melisma::serve {

/// Gives the voices their samples. `references` has a data URL for each, of these sizes, end to
/// end.
void read_references(const Upload& references, std::span<const size_t> sizes,
                     std::span<Voice> voices);

}  // namespace melisma::serve
