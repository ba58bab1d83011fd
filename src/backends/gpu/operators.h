// The launches that carry out each call.
#pragma once

#include "backends/gpu/queue.h"
#include "core/calls.h"

namespace melisma::gpu {

// elementwise.cpp
void run(Queue& queue, const calls::Copy& call);
void run(Queue& queue, const calls::Fill& call);
void run(Queue& queue, const calls::Sum& call);
void run(Queue& queue, const calls::SumRepeats& call);
void run(Queue& queue, const calls::Unary& call);
void run(Queue& queue, const calls::ToDecibels& call);
int function_of(ops::Activation activation);
/// In a pass of its own, for a product [rows, outputs] that was made without. In place.
void apply_epilogue(Queue& queue, const Tensor& product, const ops::Epilogue& epilogue,
                    const Tensor& out);
/// Probe::reading.
int64_t probe_reading(Queue& queue, const Tensor& memory);

// rows.cpp
void run(Queue& queue, const calls::LayerNorm& call);
void run(Queue& queue, const calls::Softmax& call);
void run(Queue& queue, const calls::StandardizeColumns& call);
void run(Queue& queue, const calls::MedianFilter& call);
void run(Queue& queue, const calls::Embedding& call);
void run(Queue& queue, const calls::PackedEmbedding& call);
void run(Queue& queue, const calls::ScatterRows& call);

// products.cpp
/// Up to here, streaming the weights once for every kNarrowRows rows beats a mostly empty tile.
inline constexpr int64_t kMostNarrowRows = 4 * kNarrowRows;
void run(Queue& queue, const calls::Matmul& call);
void run(Queue& queue, const calls::Pack& call);
void run(Queue& queue, const calls::Linear& call);
void run(Queue& queue, const calls::Im2col& call);
void run(Queue& queue, const calls::Conv& call);
void run(Queue& queue, const calls::PackedConv& call);
/// Packed weights as a matrix [outputs, inputs].
Rows rows_of(const ops::PackedWeights& weights);
/// For a kernel that takes x, the weights' storage, the bias, the residual and out.
MatmulParams params_of(const calls::Linear& call);
/// For a fast path with a product but no convolution: writes im2col's matrix of each image to
/// scratch memory as `dtype`, in rows padded like packed weights, and hands on what remains to do.
void unfold(Queue& queue, const calls::PackedConv& call, DType dtype,
            const std::function<void(const calls::Linear&)>& product);

// attention.cpp
void run(Queue& queue, const calls::Attention& call);
/// With any kernel that takes the portable one's arguments, and `tile` queries in a group.
void attend(Queue& queue, const calls::Attention& call, Kernel<AttentionParams> kernel, int tile);

// audio.cpp
void run(Queue& queue, const calls::Spectrogram& call);
void run(Queue& queue, const calls::MelFilterBank& call);

// decoder_attention.cpp
void run(Queue& queue, const calls::CachedAttention& call);
void run(Queue& queue, const calls::MakeMemory& call);
void run(Queue& queue, const calls::StoreMemory& call);
void run(Queue& queue, const calls::MemoryAttention& call);
void run(Queue& queue, const calls::MemoryScores& call);
/// With any kernel that takes the portable one's arguments, and `chunk` keys at a time.
void attend(Queue& queue, const calls::MemoryAttention& call, Kernel<MemoryAttentionParams> kernel,
            int chunk);

// search.cpp
void run(Queue& queue, const calls::LogitRules& call);
void run(Queue& queue, const calls::TopK& call);
void run(Queue& queue, const calls::Sample& call);
void run(Queue& queue, const calls::AdvanceSearch& call);

}  // namespace melisma::gpu
