// cuBLASLt's column-major product, D = alpha op(A) op(B) + beta C + bias. It takes only f32 sums
// and the types of the manual's table, holds the caller to the alignment that the heuristic was
// promised, and always wants a workspace if it may have one.
#include <cublasLt.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "core/half.h"
#include "emulator/machine.h"

struct cublasLtContext {};

namespace {

using namespace melisma;
using namespace melisma::simt;

constexpr size_t kWorkspaceBytes = 4096;
constexpr size_t kWorkspaceAlignment = 256;

struct Layout {
  cudaDataType type;
  int64_t rows;
  int64_t columns;
  int64_t leading;

  size_t element_bytes() const { return type == CUDA_R_16F ? 2 : 4; }
  size_t bytes() const { return ((columns - 1) * leading + rows) * element_bytes(); }
  bool operator==(const Layout&) const = default;
};

struct Operation {
  int32_t transposes_a = CUBLAS_OP_N;
  int32_t transposes_b = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
};

struct Preference {
  uint64_t workspace = 0;
  uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
  std::array<uint32_t, 4> alignments = {256, 256, 256, 256};  // Of A, B, C and D.
};

/// What an algorithm of the heuristic needs.
struct Needs {
  std::array<uint32_t, 4> alignments;
  size_t workspace;
  uint64_t problem;  // A digest of the layouts that it was chosen for.
};

using Layouts = std::array<Layout, 4>;

template <class Object, class Handle>
Object& object_of(Handle handle) {
  return *reinterpret_cast<Object*>(handle);
}

/// The real library cannot be called once its own exit handlers have run.
void require_running() {
  if (!machine().has_shut_down) return;
  std::fputs("emulator: cuBLASLt was called after its shutdown\n", stderr);
  std::_Exit(1);
}

cublasStatus_t status_of(CUresult result) {
  return result == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

template <class Object, class Handle>
cublasStatus_t create_as(Handle* handle, Object object) {
  return status_of(in_context(
      [&](Machine& state) { return create(state, reinterpret_cast<Object**>(handle), object); }));
}

template <class Object, class Handle>
cublasStatus_t destroy_as(Handle handle) {
  require_running();
  return status_of(destroy(&object_of<Object>(handle)));
}

template <class Value>
cublasStatus_t assign(Value& field, const void* value, size_t size) {
  if (size != sizeof field) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(&field, value, size);
  return CUBLAS_STATUS_SUCCESS;
}

Layouts layouts_of(const std::array<cublasLtMatrixLayout_t, 4>& handles) {
  Layouts layouts{};
  for (size_t i = 0; i < 4; ++i) layouts[i] = object_of<Layout>(handles[i]);
  return layouts;
}

uint64_t digest_of(const Operation& operation, const Layouts& layouts) {
  uint64_t digest = operation.epilogue;
  for (const Layout& layout : layouts) {
    for (const int64_t part : {int64_t{layout.type}, layout.rows, layout.columns, layout.leading}) {
      digest = digest * 1'000'003 + part;
    }
  }
  return digest;
}

cublasStatus_t validate(const Operation& operation, const Layouts& layouts) {
  const auto& [a, b, c, d] = layouts;
  const bool has_bias = operation.epilogue == CUBLASLT_EPILOGUE_BIAS;
  // Only the form in which both operands run along the sum is written here.
  if (operation.transposes_a != CUBLAS_OP_T || operation.transposes_b != CUBLAS_OP_N ||
      (!has_bias && operation.epilogue != CUBLASLT_EPILOGUE_DEFAULT) || a.type != b.type ||
      c.type != d.type || (d.type != a.type && (d.type != CUDA_R_32F || has_bias))) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  const bool shapes_agree = a.rows == b.rows && a.columns == d.rows && b.columns == d.columns &&
                            c.rows == d.rows && c.columns == d.columns;
  return shapes_agree ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

/// Column after column, with no gaps.
std::vector<float> floats_of(const void* matrix, const Layout& layout) {
  std::vector<float> values(layout.rows * layout.columns);
  for (int64_t column = 0; column < layout.columns; ++column) {
    for (int64_t row = 0; row < layout.rows; ++row) {
      const int64_t at = column * layout.leading + row;
      values[column * layout.rows + row] = layout.type == CUDA_R_16F
                                               ? to_float(static_cast<const Half*>(matrix)[at])
                                               : static_cast<const float*>(matrix)[at];
    }
  }
  return values;
}

/// `count` is a multiple of 4.
float dot(const float* a, const float* b, int64_t count) {
  std::array<float, 4> sums{};
  for (int64_t i = 0; i < count; i += 4) {
    for (int j = 0; j < 4; ++j) sums[j] += a[i + j] * b[i + j];
  }
  return std::accumulate(sums.begin(), sums.end(), 0.0F);
}

void multiply(const Layouts& layouts, const std::array<const void*, 3>& inputs, const void* bias,
              float alpha, float beta, void* out) {
  const Layout& d = layouts[3];
  const int64_t depth = layouts[0].rows;
  const std::vector<float> a = floats_of(inputs[0], layouts[0]);
  const std::vector<float> b = floats_of(inputs[1], layouts[1]);
  const std::vector<float> c = floats_of(inputs[2], layouts[2]);
  const std::vector<float> biases =
      bias != nullptr ? floats_of(bias, {d.type, d.rows, 1, d.rows}) : std::vector<float>(d.rows);
  for (int64_t column = 0; column < d.columns; ++column) {
    for (int64_t row = 0; row < d.rows; ++row) {
      float sum = alpha * dot(&a[row * depth], &b[column * depth], depth) + biases[row];
      if (beta != 0) sum += beta * c[column * d.rows + row];
      if (d.type == CUDA_R_16F) {
        static_cast<Half*>(out)[column * d.leading + row] = from_float<Half>(sum);
      } else {
        static_cast<float*>(out)[column * d.leading + row] = sum;
      }
    }
  }
}

bool is_usable(const Machine& state, const void* address, size_t bytes, size_t alignment) {
  return reinterpret_cast<uintptr_t>(address) % alignment == 0 &&
         state.memory_from(address).size() >= bytes;
}

}  // namespace

const char* cublasLtGetStatusString(cublasStatus_t /*status*/) { return "refused by the emulator"; }

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return create_as(handle, cublasLtContext{});
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  in_context([](Machine& state) { return state.device_wait(); });
  return destroy_as<cublasLtContext>(handle);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  if ((type != CUDA_R_16F && type != CUDA_R_32F) || rows == 0 || columns == 0 ||
      leading < static_cast<int64_t>(rows)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  return create_as(
      layout, Layout{type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading});
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return destroy_as<Layout>(layout);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation, cublasComputeType_t sums,
                                        cudaDataType_t scales) {
  if (sums != CUBLAS_COMPUTE_32F || scales != CUDA_R_32F) return CUBLAS_STATUS_NOT_SUPPORTED;
  return create_as(operation, Operation{});
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return destroy_as<Operation>(operation);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t size) {
  auto& operation = object_of<Operation>(handle);
  switch (attribute) {
    case CUBLASLT_MATMUL_DESC_TRANSA:
      return assign(operation.transposes_a, value, size);
    case CUBLASLT_MATMUL_DESC_TRANSB:
      return assign(operation.transposes_b, value, size);
    case CUBLASLT_MATMUL_DESC_EPILOGUE:
      return assign(operation.epilogue, value, size);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER:
      return assign(operation.bias, value, size);
    default:
      return CUBLAS_STATUS_NOT_SUPPORTED;
  }
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return create_as(preference, Preference{});
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return destroy_as<Preference>(preference);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, size_t size) {
  auto& preference = object_of<Preference>(handle);
  if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) {
    return assign(preference.workspace, value, size);
  }
  if (attribute == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) {
    return assign(preference.reductions, value, size);
  }
  const int matrix = attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
  if (matrix < 0 || matrix >= 4) return CUBLAS_STATUS_NOT_SUPPORTED;
  return assign(preference.alignments[matrix], value, size);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t problem,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t wishes, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* found) {
  *found = 0;
  if (handle == nullptr || wanted <= 0) return CUBLAS_STATUS_INVALID_VALUE;
  const auto& operation = object_of<Operation>(problem);
  const auto& preference = object_of<Preference>(wishes);
  const Layouts layouts = layouts_of({a, b, c, d});
  if (const cublasStatus_t fault = validate(operation, layouts)) return fault;
  // The real one has slow algorithms for other lengths, and some that add partial sums in f16.
  if ((preference.reductions & ~uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE}) != 0) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  for (const Layout& layout : layouts) {
    if ((layout.rows | layout.leading) * layout.element_bytes() % 16 != 0) {
      return CUBLAS_STATUS_INVALID_VALUE;
    }
  }
  const Needs needs = {preference.alignments,
                       preference.workspace >= kWorkspaceBytes ? kWorkspaceBytes : 0,
                       digest_of(operation, layouts)};
  results[0] = {};
  results[0].workspaceSize = needs.workspace;
  std::memcpy(results[0].algo.data, &needs, sizeof needs);
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t problem,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* algo,
                              void* workspace, size_t workspace_bytes, cudaStream_t stream) {
  const auto& operation = object_of<Operation>(problem);
  const Layouts layouts = layouts_of({a_layout, b_layout, c_layout, d_layout});
  Needs needs{};
  std::memcpy(&needs, algo->data, sizeof needs);
  if (needs.problem != digest_of(operation, layouts) || workspace_bytes < needs.workspace ||
      (c == d && layouts[2] != layouts[3])) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const bool has_bias = operation.epilogue == CUBLASLT_EPILOGUE_BIAS;
  const void* bias = has_bias ? operation.bias : nullptr;
  Work work = {"cublaslt", {}, {a, b, c}, {d}};
  if (has_bias) work.sources.push_back(bias);
  if (needs.workspace > 0) work.targets.push_back(workspace);
  work.run = [=, scale = *static_cast<const float*>(alpha),
              carried = *static_cast<const float*>(beta)] {
    if (needs.workspace > 0) std::memset(workspace, 0xFF, needs.workspace);
    multiply(layouts, {a, b, c}, bias, scale, carried, d);
  };
  return status_of(in_context([&](Machine& state) {
    const std::array<const void*, 4> matrices = {a, b, c, d};
    bool is_sound =
        is_usable(state, workspace, workspace_bytes, kWorkspaceAlignment) &&
        (!has_bias || is_usable(state, bias, layouts[3].rows * layouts[3].element_bytes(), 16));
    for (size_t i = 0; i < 4; ++i) {
      is_sound = is_sound && is_usable(state, matrices[i], layouts[i].bytes(), needs.alignments[i]);
    }
    return is_sound ? state.submit(stream, work, "cublaslt") : CUDA_ERROR_INVALID_VALUE;
  }));
}
