// Each kernel's roofline time, from its parameters. One that is not listed takes the shortest time.
#include "kernels.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>

#include "backends/gpu/kernels.h"

namespace melisma::recording {
namespace {

using namespace gpu;

#include "backends/cuda/constants.h"

/// All of a launch but its parameters.
struct Call {
  template <class Element>
  Element* buffer(size_t index) const {
    return static_cast<Element*>(buffers.at(index));
  }

  std::string_view name;
  double groups;
  std::array<void*, 4> buffers;  // The first ones.
};

double size_of(int type) { return type == kF32 || type == kI32 ? 4 : type < kI32 ? 2 : 1; }
double moving(double bytes) { return bytes / kMemoryBytes; }

double count_of(const Space& space) {
  double count = 1;
  for (int axis = 0; axis < space.rank; ++axis) count *= space.extents[axis].value;
  return count;
}

/// What a view repeats is read once.
double bytes_of(const Space& space, const View& view) {
  double bytes = size_of(view.type);
  for (int axis = 0; axis < space.rank; ++axis)
    bytes *= view.strides[axis] == 0 ? 1 : std::min(space.extents[axis].value, view.periods[axis]);
  return bytes;
}

int index_at(const int* indices, const Rows& column, int row) {
  return indices[column.offset + int64_t{row} * column.row_stride];
}

double run(const Call& /*call*/, const auto& /*params*/) { return 0; }

double run(const Call& call, const CopyBitsParams& p) {
  const double bytes = count_of(p.walk.space) * p.bytes;
  const bool is_one_run = p.walk.rows == 1 && p.x.strides[0] == 1 && p.out.strides[0] == 1;
  if (is_one_run && p.x.type == kI32) {  // The tables of searches.
    std::memmove(call.buffer<char>(1) + p.out.offset * p.bytes,
                 call.buffer<char>(0) + p.x.offset * p.bytes, static_cast<size_t>(bytes));
  }
  return moving(2 * bytes);
}

double run(const Call& call, const SumParams& p) {
  double bytes = bytes_of(p.walk.space, p.out);
  for (int i = 0; i < p.count; ++i) bytes += bytes_of(p.walk.space, p.inputs[i]);
  return moving(call.name == "sum_quads" ? int{kRun} * bytes : bytes);
}

double run(const Call& /*call*/, const BinaryParams& p) {
  const Space& space = p.walk.space;
  return moving(bytes_of(space, p.a) + bytes_of(space, p.b) + bytes_of(space, p.out));
}

double run(const Call& /*call*/, const AxisParams& p) {
  return moving(count_of(p.space) * (size_of(p.x.type) + size_of(p.out.type)));
}

double run(const Call& call, const LayerNormParams& p) { return run(call, p.rows); }

double run(const Call& /*call*/, const Im2colParams& p) {
  return moving(count_of(p.walk.space) * size_of(p.out.type));
}

double run(const Call& /*call*/, const DepthwiseParams& p) {
  const double results = count_of(p.result.space);
  return roofline(2 * results * p.x.vertical.taps.value * p.x.horizontal.taps.value,
                  kPlainOperations, results * size_of(p.result.out.type));
}

double run(const Call& /*call*/, const SpectrogramParams& p) {
  return 2.0 * p.frames * p.window_length * p.nfft / kPlainOperations;
}

double run(const Call& call, const MatmulParams& p) {
  const double weights = 1.0 * p.columns * p.depth;
  return roofline(2 * weights * p.rows,
                  call.name == "tensor_linear" ? kTensorOperations : kPlainOperations,
                  weights * size_of(p.b.type));
}

double run(const Call& call, const NarrowParams& p) { return run(call, p.product); }

double run(const Call& call, const AttentionParams& p) {
  const bool is_portable = !call.name.starts_with("flash");
  const double heads = call.groups / p.tiles / (is_portable ? (p.q.size + kTile - 1) / kTile : 1);
  double scores = 0;
  for (int i = 0; i < p.count; ++i) scores += heads * p.sequences[i].queries * p.sequences[i].keys;
  return 4 * scores * p.q.size / (is_portable ? kPlainOperations : kTensorOperations);
}

double run(const Call& call, const RelativeAttentionParams& p) {
  return 1.5 * run(call, p.attention);
}

double run(const Call& call, const CachedAttentionParams& p) {
  if (call.name == "append_to_cache") return 0;
  double keys = 0;
  for (int row = 0; row < static_cast<int>(call.groups) / p.heads; ++row)
    keys += index_at(call.buffer<int>(2), p.positions, row) + 1;
  return moving(2 * keys * p.heads * p.qkv.size * size_of(p.cache_type));
}

double bytes_of_keys(const MemoryLayout& memory, double keys, int type) {
  return 2 * keys * memory.heads * (memory.head_size * size_of(type) + (type == kI8 ? 4 : 0));
}

double run(const Call& call, const StoreMemoryParams& p) {
  call.buffer<int>(3)[p.slot] = p.keys;
  return moving(bytes_of_keys(p.memory, p.keys, p.k.type) +
                bytes_of_keys(p.memory, p.keys, p.memory.type));
}

double run(const Call& call, const MemoryAttentionParams& p) {
  if (call.name == "merge_shares") return 0;
  double keys = 0;
  for (int row = 0, last = -1; row < p.rows; ++row) {
    const int slot = index_at(call.buffer<int>(2), p.slots, row);
    if (slot >= 0 && slot != std::exchange(last, slot)) keys += call.buffer<int>(1)[slot];
  }
  return moving(bytes_of_keys(p.memory, keys, p.memory.type));
}

/// A search never ends by itself, nor repeats a token.
double run(const Call& call, const SearchParams& p) {
  if (call.name == "advance_search") {
    auto* const rows = reinterpret_cast<Hypothesis*>(call.buffer<int>(2) + p.rows);
    for (Hypothesis& row : std::span(rows, p.count)) {
      if (row.ended != 0) continue;
      row.token = 1000 + ++row.sampled;
      row.parent = row.beam;
      row.score = row.logprob = -1;
      ++row.position;
      ++row.cell;
    }
  }
  const int passes = call.name == "logit_rules" ? 2 : call.name == "shortlist" ? 1 : 0;
  return moving(passes * sizeof(float) * p.count * p.vocabulary);
}

/// A token and two positions for each step, until the limit on tokens or the window's end.
double run(const Call& call, const TransducerParams& p) {
  auto* const rows = reinterpret_cast<Transduction*>(call.buffer<int>(2) + p.rows);
  for (Transduction& row : std::span(rows, static_cast<size_t>(call.groups))) {
    row.emitted = row.position < row.end ? 1 : 0;
    row.duration = 2 * row.emitted;
    row.position += row.duration;
    row.token = 1 + row.position % (p.tokens - 2);
    row.logprob = -1;
  }
  return moving(call.groups * p.tokens * sizeof(float));
}

/// The struct comes last, and the driver's list of arguments ends with a null.
template <class Params>
Launch bind(const char* name, int groups, void** arguments) {
  Call call{name, static_cast<double>(groups), {}};
  size_t last = 0;
  for (; arguments[last + 1] != nullptr; ++last) {
    if (last < call.buffers.size()) call.buffers.at(last) = *static_cast<void**>(arguments[last]);
  }
  return {name,
          [call, params = *static_cast<Params*>(arguments[last])] { return run(call, params); }};
}

#define MELISMA_RECORDED_KERNEL(family, name, Params) {#name, bind<Params>},
constexpr RecordedKernel kKernels[] = {MELISMA_GPU_KERNELS(MELISMA_RECORDED_KERNEL)
                                           MELISMA_CUDA_KERNELS(MELISMA_RECORDED_KERNEL)};

}  // namespace

const RecordedKernel* find_kernel(std::string_view name) {
  const auto* found = std::ranges::find(kKernels, name, &RecordedKernel::name);
  return found == std::end(kKernels) ? nullptr : found;
}

}  // namespace melisma::recording
