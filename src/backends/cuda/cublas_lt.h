// cuBLASLt, as far as a linear layer needs it.
#pragma once

#include <memory>

#include "backends/cuda/context.h"
#include "backends/gpu/queue.h"

namespace melisma::cuda {

/// out = x weights' + bias + residual, with f32 sums. All are f32 or f16, with rows that are
/// contiguous, a multiple of kProductAlignment bytes long, and aligned to that.
struct Product {
  Tensor x;         ///< [rows, inputs]
  Tensor weights;   ///< [outputs, inputs], of x's type.
  Tensor bias;      ///< Optional. Only if out has x's type, and then of that type.
  Tensor residual;  ///< Optional. Of out's type, and may be out itself.
  Tensor out;       ///< [rows, outputs], of x's type or f32.
};

inline constexpr int kProductAlignment = 16;

/// Serves one call at a time.
class CublasLt {
 public:
  /// `file` is the library. Products go to whichever stream `stream` then names.
  static std::unique_ptr<CublasLt> open(const std::string& file, const Context& context,
                                        const CUstream& stream);
  virtual ~CublasLt() = default;

  /// Whether the library has an algorithm for it. Queues nothing.
  virtual bool can_multiply(const Product& product) = 0;
  virtual void multiply(gpu::Queue& queue, const Product& product) = 0;
};

}  // namespace melisma::cuda
