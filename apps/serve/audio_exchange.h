#pragma once

#include "service.h"

namespace melisma::serve {

/// A request for a transcript or a translation. Throws ApiError if its head is enough to refuse it.
std::unique_ptr<Exchange> open_audio_exchange(Service& service, const Head& head, Task task);

}  // namespace melisma::serve
