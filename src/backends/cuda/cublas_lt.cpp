// The library's matrices are column-major, so it is asked for the transpose of the product:
// D [outputs, rows] = A' B + C, where A is the weights and B is x, both as they lie in memory.
#include "backends/cuda/cublas_lt.h"

#include <cublasLt.h>

#include <atomic>
#include <cstdlib>
#include <map>
#include <optional>

#include "core/fail.h"

namespace melisma::cuda {
namespace {

constexpr uint64_t kMostWorkspaceBytes = 32 << 20;  // What Hopper's kernels may ask for.
constexpr size_t kMostPlans = 4096;  // Folded windows give the encoder any number of rows.

/// These, and the values that they take, are the same in versions 12 and 13.
struct LtApi {
  gpu::SharedLibrary library;
  MELISMA_IMPORT(cublasLtCreate);
  MELISMA_IMPORT(cublasLtDestroy);
  MELISMA_IMPORT(cublasLtGetStatusString);
  MELISMA_IMPORT(cublasLtMatmulDescCreate);
  MELISMA_IMPORT(cublasLtMatmulDescDestroy);
  MELISMA_IMPORT(cublasLtMatmulDescSetAttribute);
  MELISMA_IMPORT(cublasLtMatrixLayoutCreate);
  MELISMA_IMPORT(cublasLtMatrixLayoutDestroy);
  MELISMA_IMPORT(cublasLtMatmulPreferenceCreate);
  MELISMA_IMPORT(cublasLtMatmulPreferenceDestroy);
  MELISMA_IMPORT(cublasLtMatmulPreferenceSetAttribute);
  MELISMA_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  MELISMA_IMPORT(cublasLtMatmul);
};

/// Whether the library's own exit handlers may have run, after which it must not be called. Exit
/// handlers run last to first, so this one runs before all that were there at its first call.
bool has_shut_down() {
  static std::atomic<bool> is_exiting = false;
  [[maybe_unused]] static const int registered = std::atexit([] { is_exiting = true; });
  return is_exiting;
}

cudaDataType type_of(const Tensor& tensor) {
  return tensor.dtype() == DType::f16 ? CUDA_R_16F : CUDA_R_32F;
}

void* first_element(const Tensor& tensor) {
  if (!tensor) return nullptr;
  return static_cast<std::byte*>(tensor.buffer().address()) +
         tensor.offset() * size_of(tensor.dtype());
}

const Tensor& addend_of(const Product& product) {
  return product.residual ? product.residual : product.out;
}

class Library final : public CublasLt {
 public:
  Library(const std::string& file, const Context& context, const CUstream& stream)
      : api_{{"cuda", file}}, context_(context), stream_(stream) {}

  bool can_multiply(const Product& product) override {
    return plan_for(product).choice.has_value();
  }

  void multiply(gpu::Queue& queue, const Product& product) override {
    const Plan& plan = plan_for(product);
    const cublasLtMatmulHeuristicResult_t& choice = plan.choice.value();
    const size_t bytes = choice.workspaceSize;
    void* workspace = bytes > 0 ? queue.scratch(bytes).address() : nullptr;
    set(plan, CUBLASLT_MATMUL_DESC_BIAS_POINTER, first_element(product.bias));
    const float alpha = 1;
    const float beta = product.residual ? 1 : 0;
    require(call(api_.cublasLtMatmul, handle_.get(), plan.operation.get(), &alpha,
                 first_element(product.weights), plan.a.get(), first_element(product.x),
                 plan.b.get(), &beta, first_element(addend_of(product)), plan.c.get(),
                 first_element(product.out), plan.d.get(), &choice.algo, workspace, bytes,
                 stream_));
  }

 private:
  /// All of a product but its addresses.
  using Key = std::array<int64_t, 10>;

  struct Plan {
    Owned<cublasLtMatmulDesc_t> operation;
    Owned<cublasLtMatrixLayout_t> a, b, c, d;
    std::optional<cublasLtMatmulHeuristicResult_t> choice = {};
  };

  template <class Function, class... Args>
  cublasStatus_t call(Function function, Args... args) const {
    cublasStatus_t status = CUBLAS_STATUS_NOT_INITIALIZED;
    context_.call([&] {
      status = function(args...);
      return CUDA_SUCCESS;
    });
    return status;
  }

  void require(cublasStatus_t status) const {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    const std::string message =
        fmt::format("cuda: cuBLASLt failed: {}", api_.cublasLtGetStatusString(status));
    if (status == CUBLAS_STATUS_ALLOC_FAILED) throw OutOfMemory(message);
    throw Error(ErrorKind::device, message);
  }

  template <class Handle, class Create, class... Args>
  Owned<Handle> create(cublasStatus_t (*release)(Handle), Create function, Args... args) const {
    Handle handle = nullptr;
    require(call(function, &handle, args...));
    has_shut_down();
    return Owned<Handle>(handle, [this, release](Handle old) {
      if (!has_shut_down()) call(release, old);
    });
  }

  template <class Value>
  void set(const Plan& plan, cublasLtMatmulDescAttributes_t attribute, Value value) const {
    require(
        api_.cublasLtMatmulDescSetAttribute(plan.operation.get(), attribute, &value, sizeof value));
  }

  Owned<cublasLtMatrixLayout_t> layout_of(const Tensor& matrix) const {
    return create(api_.cublasLtMatrixLayoutDestroy, api_.cublasLtMatrixLayoutCreate,
                  type_of(matrix), matrix.extent(1), matrix.extent(0), matrix.stride(0));
  }

  void start() {
    handle_ = create(api_.cublasLtDestroy, api_.cublasLtCreate);
    auto wishes = create(api_.cublasLtMatmulPreferenceDestroy, api_.cublasLtMatmulPreferenceCreate);
    const auto wish = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      require(
          api_.cublasLtMatmulPreferenceSetAttribute(wishes.get(), attribute, &value, sizeof value));
    };
    wish(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspaceBytes);
    // The other schemes add up the parts of a split sum in f16.
    wish(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
         uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    for (const auto attribute :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      wish(attribute, uint32_t{kProductAlignment});
    }
    preference_ = std::move(wishes);
  }

  Plan make_plan(const Product& product) {
    if (!preference_) start();
    Plan plan{create(api_.cublasLtMatmulDescDestroy, api_.cublasLtMatmulDescCreate,
                     CUBLAS_COMPUTE_32F, CUDA_R_32F),
              layout_of(product.weights), layout_of(product.x), layout_of(addend_of(product)),
              layout_of(product.out)};
    set(plan, CUBLASLT_MATMUL_DESC_TRANSA, int32_t{CUBLAS_OP_T});
    if (product.bias) {
      set(plan, CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t{CUBLASLT_EPILOGUE_BIAS});
      set(plan, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
          first_element(product.bias));  // For its alignment.
    }
    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    const cublasStatus_t status =
        call(api_.cublasLtMatmulAlgoGetHeuristic, handle_.get(), plan.operation.get(), plan.a.get(),
             plan.b.get(), plan.c.get(), plan.d.get(), preference_.get(), 1, &best, &found);
    if (status != CUBLAS_STATUS_NOT_SUPPORTED) require(status);
    if (found > 0 && best.state == CUBLAS_STATUS_SUCCESS) plan.choice = best;
    return plan;
  }

  const Plan& plan_for(const Product& product) {
    const Key key = {product.x.extent(0), product.x.extent(1),          product.out.extent(1),
                     product.x.stride(0), product.weights.stride(0),    product.out.stride(0),
                     type_of(product.x),  addend_of(product).stride(0), type_of(product.out),
                     product.bias ? 1 : 0};
    if (const auto found = plans_.find(key); found != plans_.end()) return found->second;
    if (plans_.size() == kMostPlans) plans_.clear();
    return plans_.emplace(key, make_plan(product)).first->second;
  }

  const LtApi api_;
  const Context& context_;
  const CUstream& stream_;
  Owned<cublasLtHandle_t> handle_;
  Owned<cublasLtMatmulPreference_t> preference_;
  std::map<Key, Plan> plans_;
};

}  // namespace

std::unique_ptr<CublasLt> CublasLt::open(const std::string& file, const Context& context,
                                         const CUstream& stream) {
  return std::make_unique<Library>(file, context, stream);
}

}  // namespace melisma::cuda
