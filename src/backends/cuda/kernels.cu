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

#include "backends/gpu/kernels/elementwise.kernel"
#include "backends/gpu/kernels/rows.kernel"
#include "backends/gpu/kernels/median.kernel"
#include "backends/gpu/kernels/products.kernel"
#include "backends/gpu/kernels/attention.kernel"
#include "backends/gpu/kernels/audio.kernel"
#include "backends/gpu/kernels/decoder_attention.kernel"
#include "backends/gpu/kernels/search.kernel"

#include "backends/cuda/constants.h"
#ifdef __CUDACC__
#include "backends/cuda/ptx.kernel"
#endif
#include "backends/cuda/tensor_products.kernel"
#include "backends/cuda/tensor_attention.kernel"
// clang-format on
