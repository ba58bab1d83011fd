#pragma once

#include "../console.h"
#include "api_error.h"

namespace melisma::serve {

/// What a client is told of the exception that is being handled. If the fault is the server's own,
/// the console is told too.
ApiError report_failure(cli::Console& console);

}  // namespace melisma::serve
