// Describes tensors to kernels.
#pragma once

#include <optional>
#include <span>

#include "backends/gpu/kernels.h"
#include "melisma/tensor.h"

namespace melisma::gpu {

/// An extent, stride or count as kernels hold it. Throws beyond two thousand million, which leaves
/// them room to count past the end.
int narrow(int64_t value);

Divisor divisor_of(int64_t value);

/// A tensor of rank 2, or of rank 1 as a single column.
Rows rows_of(const Tensor& tensor);
Heads heads_of(const Tensor& tensor);
/// What a kernel takes for an optional contiguous tensor.
inline int64_t offset_or_none(const Tensor& tensor) { return tensor ? tensor.offset() : -1; }

/// Whether a tensor's memory starts at a multiple of 16 bytes, as another library's need not.
bool has_aligned_memory(const Tensor& tensor);
/// Whether every row is contiguous, and starts at a multiple of `unit` elements of such memory.
bool has_aligned_rows(const Tensor& tensor, int unit);
/// Whether load_quad and store_quad can take its rows, as far as those are whole quads.
inline bool has_quads(const Tensor& tensor) {
  return tensor.dtype() != DType::bf16 && has_aligned_rows(tensor, kRun);
}

/// Where the elements of a view lie, apart from the memory that they lie in.
struct Layout {
  Layout() = default;
  Layout(const Tensor& tensor)
      : shape(tensor.shape()),
        strides(tensor.strides()),
        offset(tensor.offset()),
        type(static_cast<int>(tensor.dtype())),
        is_aligned(has_aligned_memory(tensor)) {}

  Shape shape;
  Shape strides;
  int64_t offset = 0;
  int type = kF32;
  bool is_aligned = false;
};

/// Layouts of one rank, brought to as few axes as will describe them all.
struct Collapsed {
  Space space;
  View views[kSlots + 1];
};

/// The first layout's shape is the space, and the others repeat to it. The last `kept` axes stay as
/// they are. With none kept, elements are visited in the order in which the first layout has them
/// in memory; otherwise in row-major order.
Collapsed collapse(std::span<const Layout> layouts, int kept);
inline Collapsed collapse(std::initializer_list<Layout> layouts, int kept) {
  return collapse(std::span(layouts), kept);
}

/// `collapse` with none kept, counted in units of `unit` adjacent elements; nothing unless every
/// layout falls into aligned units.
std::optional<Collapsed> collapse_units(std::span<const Layout> layouts, int unit);

/// The number of indices over the axes from `first_axis` outwards.
int count_of(const Space& space, int first_axis = 0);

Walk walk_of(const Space& space, int strip = kStrip);
int64_t groups_of(const Walk& walk);

}  // namespace melisma::gpu
