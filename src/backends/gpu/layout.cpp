#include "backends/gpu/layout.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "core/arithmetic.h"
#include "core/backend.h"
#include "core/fail.h"

namespace melisma::gpu {
namespace {

constexpr int64_t kMaxIndex = 2'000'000'000;

static_assert(kMaxAxes == Shape::kMaxRank);
static_assert(kF32 == int(DType::f32) && kF16 == int(DType::f16) && kBf16 == int(DType::bf16) &&
              kI32 == int(DType::i32) && kI8 == int(DType::i8));

/// The stride of an axis that is never stepped along may be anything.
int stride_of(int64_t extent, int64_t stride) { return extent > 1 ? narrow(stride) : 0; }

/// One axis of every layout.
struct Axis {
  int64_t extent = 1;
  std::array<int64_t, kSlots + 1> periods{};
  std::array<int64_t, kSlots + 1> strides{};
};

Axis axis_of(std::span<const Layout> layouts, int axis) {
  Axis result{.extent = layouts[0].shape[axis]};
  for (size_t i = 0; i < layouts.size(); ++i) {
    result.periods[i] = layouts[i].shape[axis];
    result.strides[i] = layouts[i].strides[axis];
  }
  return result;
}

/// Makes `inner` cover `outer` too, if each layout either repeats along the outer axis or runs on
/// into it without a gap.
bool absorb(Axis& inner, const Axis& outer, size_t layouts) {
  if (inner.extent * outer.extent > kMaxIndex) return false;
  for (size_t i = 0; i < layouts; ++i) {
    const bool runs_on =
        inner.periods[i] == inner.extent && outer.strides[i] == inner.strides[i] * inner.extent;
    if (outer.periods[i] > 1 && !runs_on) return false;
  }
  inner.extent *= outer.extent;
  for (size_t i = 0; i < layouts; ++i) inner.periods[i] *= outer.periods[i];
  return true;
}

}  // namespace

int narrow(int64_t value) {
  if (value > kMaxIndex) {
    fail(ErrorKind::device, "GPU kernels take extents, strides and counts up to {}, got {}",
         kMaxIndex, value);
  }
  return static_cast<int>(value);
}

Divisor divisor_of(int64_t value) {
  // Rounding 2^shift / value up adds less than 1 / value to the quotient of an index below 2^31.
  const int divisor = narrow(value);
  const int shift = 31 + std::bit_width(static_cast<uint32_t>(divisor - 1));
  return {divisor, static_cast<u32>(divide_up(int64_t{1} << shift, divisor)), shift};
}

Rows rows_of(const Tensor& tensor) {
  return {.offset = tensor.offset(),
          .type = static_cast<int>(tensor.dtype()),
          .row_stride = stride_of(tensor.extent(0), tensor.stride(0)),
          .column_stride = tensor.rank() > 1 ? stride_of(tensor.extent(1), tensor.stride(1)) : 0};
}

Heads heads_of(const Tensor& tensor) {
  const Rows rows = rows_of(tensor);
  return {rows.offset, rows.type, rows.row_stride, rows.column_stride, narrow(tensor.extent(-1))};
}

bool has_aligned_memory(const Tensor& tensor) {
  return reinterpret_cast<uintptr_t>(tensor.buffer().address()) % 16 == 0;
}

bool has_aligned_rows(const Tensor& tensor, int unit) {
  for (int axis = 0; axis + 1 < tensor.rank(); ++axis) {
    if (tensor.extent(axis) > 1 && tensor.stride(axis) % unit != 0) return false;
  }
  return tensor.stride(-1) == 1 && tensor.offset() % unit == 0 && has_aligned_memory(tensor);
}

Collapsed collapse(std::span<const Layout> layouts, int kept) {
  const Layout& first = layouts[0];
  const int rank = first.shape.rank();
  std::array<int, kMaxAxes> all{};
  const std::span<int> order = std::span(all).first(rank);  // Innermost first.
  std::iota(order.rbegin(), order.rend(), 0);
  if (kept == 0) std::ranges::stable_sort(order, {}, [&](int axis) { return first.strides[axis]; });

  std::array<Axis, kMaxAxes> axes;
  int count = 0;
  for (const int index : order) {
    const Axis axis = axis_of(layouts, index);
    if (count >= kept && axis.extent == 1) continue;
    if (count <= kept || !absorb(axes[count - 1], axis, layouts.size())) axes[count++] = axis;
  }

  Collapsed result{};
  result.space.rank = std::max(count, 1);
  for (int index = 0; index < result.space.rank; ++index) {
    const Axis& axis = axes[index];
    result.space.extents[index] = divisor_of(axis.extent);
    for (size_t i = 0; i < layouts.size(); ++i) {
      View& view = result.views[i];
      view.offset = layouts[i].offset;
      view.type = layouts[i].type;
      // A single element is repeated by a stride of 0, which spares the kernel a remainder.
      view.periods[index] = narrow(axis.periods[i] > 1 ? axis.periods[i] : axis.extent);
      view.strides[index] = stride_of(axis.periods[i], axis.strides[i]);
    }
  }
  return result;
}

std::optional<Collapsed> collapse_units(std::span<const Layout> layouts, int unit) {
  Collapsed result = collapse(layouts, 0);
  bool fits = true;
  const auto recount = [&](auto& elements) {
    fits = fits && elements % unit == 0;
    elements /= unit;
  };
  for (size_t i = 0; i < layouts.size(); ++i) {
    View& view = result.views[i];
    fits = fits && layouts[i].is_aligned && view.strides[0] == 1;
    recount(view.offset);
    recount(view.periods[0]);
    for (int axis = 1; axis < result.space.rank; ++axis) recount(view.strides[axis]);
  }
  if (!fits) return std::nullopt;
  result.space.extents[0] = divisor_of(result.views[0].periods[0]);
  return result;
}

int count_of(const Space& space, int first_axis) {
  int64_t count = 1;
  for (int axis = first_axis; axis < space.rank; ++axis) count *= space.extents[axis].value;
  return narrow(count);
}

Walk walk_of(const Space& space, int strip) {
  const int columns = space.extents[0].value;
  // Rows too short for a group share one, but keep enough threads side by side to coalesce.
  const int64_t wanted = std::max<int64_t>(divide_up(columns, strip), std::min(columns, 32));
  const int64_t lanes = std::bit_ceil<uint64_t>(std::min<int64_t>(wanted, kGroupSize));
  return {.space = space,
          .rows = count_of(space, 1),
          .lane_bits = std::countr_zero<uint64_t>(lanes),
          .strip = strip,
          .groups_across = divisor_of(divide_up(columns, lanes * strip))};
}

int64_t groups_of(const Walk& walk) {
  return walk.groups_across.value * divide_up(walk.rows, kGroupSize >> walk.lane_bits);
}

}  // namespace melisma::gpu
