// Every kernel as one CUDA module. The order of these files matters.
#ifdef __CUDACC__  // The emulator brings its own built-ins, and twins of the PTX.
#include <cuda_fp16.h>
#endif

// clang-format off
#include "backends/gpu/kernels/constants.h"
#include "backends/cuda/prelude.kernel"
#include "backends/gpu/kernels/params.h"
#include "backends/gpu/kernels/common.kernel"
#include "backends/gpu/kernels/tiles.kernel"

#include "gpu/families.kernel"  // Written by cmake/kernel_lists.cmake.

#include "backends/cuda/constants.h"
#ifdef __CUDACC__
#include "backends/cuda/ptx.kernel"
#endif
#include "backends/cuda/tensor_products.kernel"
#include "backends/cuda/tensor_attention.kernel"
#include "backends/cuda/tensor_relative_attention.kernel"
// clang-format on
