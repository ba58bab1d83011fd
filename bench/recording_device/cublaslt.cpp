// The calls of cuBLASLt. Only a matrix's layout holds anything.
#include <cublasLt.h>

#include <bit>

#include "kernels.h"

using namespace melisma::recording;

namespace {

struct Layout {
  double bytes() const { return rows * columns * (type == CUDA_R_16F ? 2 : 4); }

  cudaDataType type;
  double rows;
  double columns;
};

const Layout& layout_of(cublasLtMatrixLayout_t handle) { return *std::bit_cast<Layout*>(handle); }

constexpr cublasStatus_t kDone = CUBLAS_STATUS_SUCCESS;

}  // namespace

// NOLINTBEGIN(readability-named-parameter)
const char* cublasLtGetStatusString(cublasStatus_t) { return "refused"; }
cublasStatus_t cublasLtCreate(cublasLtHandle_t*) { return kDone; }
cublasStatus_t cublasLtDestroy(cublasLtHandle_t) { return kDone; }
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t) { return kDone; }
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t) { return kDone; }

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  static cublasLtMatmulPreferenceOpaque_t only;
  *preference = &only;
  return kDone;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t*, cublasComputeType_t,
                                        cudaDataType_t) {
  return kDone;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t, cublasLtMatmulDescAttributes_t,
                                              const void*, size_t) {
  return kDone;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t,
                                                    cublasLtMatmulPreferenceAttributes_t,
                                                    const void*, size_t) {
  return kDone;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t) {
  *layout = std::bit_cast<cublasLtMatrixLayout_t>(
      new Layout{type, static_cast<double>(rows), static_cast<double>(columns)});
  return kDone;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  delete &layout_of(layout);
  return kDone;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t, int,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* found) {
  spend(kPlanCost);
  results[0] = {};
  *found = 1;
  return kDone;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t, const void*, const void*,
                              cublasLtMatrixLayout_t a, const void*, cublasLtMatrixLayout_t b,
                              const void*, const void*, cublasLtMatrixLayout_t, void*,
                              cublasLtMatrixLayout_t d, const cublasLtMatmulAlgo_t*, void*, size_t,
                              cudaStream_t stream) {
  spend(kProductCost);
  const Layout& weights = layout_of(a);
  const double seconds = roofline(2 * weights.rows * weights.columns * layout_of(b).columns,
                                  weights.type == CUDA_R_16F ? kTensorOperations : kPlainOperations,
                                  weights.bytes() + layout_of(b).bytes() + layout_of(d).bytes());
  stream->submit({"cublaslt", [seconds] { return seconds; }});
  return kDone;
}
// NOLINTEND(readability-named-parameter)
