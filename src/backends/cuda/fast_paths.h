#pragma once

#include <vector>

#include "backends/cuda/cublas_lt.h"

namespace melisma::cuda {

/// `library` may be null, and otherwise outlives them.
std::vector<gpu::FastPath> fast_paths(CublasLt* library);

}  // namespace melisma::cuda
