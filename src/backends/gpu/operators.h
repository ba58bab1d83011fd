// The launches that carry out each call.
#pragma once

#include "backends/gpu/queue.h"
#include "core/calls.h"

namespace melisma::gpu {

#define MELISMA_DECLARE_RUN(Name) void run(Queue& queue, const calls::Name& call);
MELISMA_CALLS(MELISMA_DECLARE_RUN)
#undef MELISMA_DECLARE_RUN

// What the launches share with each other and with fast paths.

// elementwise.cpp
int function_of(ops::Activation activation);
/// In a pass of its own, for a product [rows, outputs] that was made without. In place.
void apply_epilogue(Queue& queue, const Tensor& product, const ops::Epilogue& epilogue,
                    const Tensor& out);
/// Probe::reading.
int64_t probe_reading(Queue& queue, const Tensor& memory);

// products.cpp
/// Up to here, streaming the weights once for every kNarrowRows rows beats a mostly empty tile.
inline constexpr int64_t kMostNarrowRows = 4 * kNarrowRows;
/// Packed weights as a matrix [outputs, inputs].
Rows rows_of(const ops::PackedWeights& weights);
/// For a kernel that takes x, the weights' storage, the bias, the residual and out.
MatmulParams params_of(const calls::Linear& call);
/// For a fast path with a product but no convolution: writes im2col's matrix of each image to
/// scratch memory as `dtype`, in rows padded like packed weights, and hands on what remains to do.
void unfold(Queue& queue, const calls::PackedConv& call, DType dtype,
            const std::function<void(const calls::Linear&)>& product);

// attention.cpp
/// With any kernel that takes the portable one's arguments, and `tile` queries in a group.
void attend(Queue& queue, const calls::Attention& call, Kernel<AttentionParams> kernel, int tile);
/// The same, where a group makes so many `columns` of a head.
void attend(Queue& queue, const calls::RelativeAttention& call,
            Kernel<RelativeAttentionParams> kernel, int tile, int columns);
/// With any kernel that takes the portable one's arguments, and `chunk` keys at a time.
void attend(Queue& queue, const calls::MemoryAttention& call, Kernel<MemoryAttentionParams> kernel,
            int chunk);

}  // namespace melisma::gpu
