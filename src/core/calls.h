// Operator calls as back ends receive them: already validated, with defaults resolved, and never
// with an empty `out`. The references last for the call alone. include/melisma/ops.h and
// decoding_ops.h say what each one means.
#pragma once

#include <span>
#include <variant>

#include "melisma/decoding_ops.h"
#include "melisma/ops.h"

namespace melisma::calls {

struct Copy {
  const Tensor& x;
  const Tensor& out;
};

struct Fill {
  float value;
  const Tensor& out;
};

/// add and add_n. Each input has out's rank, and extents that divide out's.
struct Sum {
  std::span<const Tensor> inputs;
  const Tensor& out;
};

/// The gradient of a repeated input. out has x's rank, and extents that divide x's.
struct SumRepeats {
  const Tensor& x;
  const Tensor& out;
};

struct Unary {
  enum class Function { tanh, gelu, relu, silu } function;
  const Tensor& x;
  const Tensor& out;
};

/// The functions of two elements, but for their sum. The inputs are as those of Sum.
struct Binary {
  enum class Function { multiply, gate, maximum, maximum_magnitude } function;
  const Tensor& a;
  const Tensor& b;
  const Tensor& out;
};

struct LayerNorm {
  const Tensor& x;
  const Tensor& gain;
  const Tensor& bias;
  const Tensor& out;
  float epsilon;
};

struct Softmax {
  const Tensor& x;
  const Tensor& out;
};

struct StandardizeColumns {
  const Tensor& x;
  const Tensor& out;
  ops::StandardizeOptions options;
};

/// width is at least 3, and rows are longer than width / 2.
struct MedianFilter {
  const Tensor& x;
  int width;
  const Tensor& out;
};

struct Embedding {
  const Tensor& table;
  const Tensor& ids;
  const Tensor& out;
};

struct ScatterRows {
  const Tensor& x;
  const Tensor& ids;
  const Tensor& table;
};

/// x has at least one column.
struct NeighbourDots {
  const Tensor& x;
  const Tensor& out;
};

/// x may have no rows.
struct MergeRows {
  const Tensor& x;
  const Tensor& weights;
  const Tensor& starts;
  const Tensor& out;
};

/// a, b and out have the same rank, or b has rank 2. The inner extent is at least 1.
struct Matmul {
  const Tensor& a;
  const Tensor& b;
  const Tensor& out;
};

/// The back end allocates and fills packed.storage; the other fields are set.
struct Pack {
  const Tensor& weights;  // [outputs, inputs]
  float scale;
  ops::PackedWeights& packed;
};

struct Linear {
  const Tensor& x;
  const ops::PackedWeights& weights;
  const Tensor& out;
  const ops::Epilogue& epilogue;
};

/// Both calls in order, except that norm.out may be left unwritten. x has at least one row.
struct NormLinear {
  LayerNorm norm;
  Linear linear;
};

/// Likewise, and up.linear.out may be left too.
struct FeedForward {
  NormLinear up;
  Linear down;
};

struct PackedEmbedding {
  const ops::PackedWeights& table;
  const Tensor& ids;
  const Tensor& out;
};

struct PackedConv {
  const Tensor& x;
  const ops::PackedWeights& weights;
  const Tensor& out;
  ops::ConvAxis axis;
  const ops::Epilogue& epilogue;
};

/// Always two-dimensional: one dimension is a height of 1.
struct Im2col {
  const Tensor& x;
  int kernel_rows;
  int kernel_columns;
  const Tensor& out;
  ops::ConvAxis vertical;
  ops::ConvAxis horizontal;
};

/// Always two-dimensional: one dimension is a height of 1.
struct Conv {
  const Tensor& x;
  const Tensor& weights;
  const Tensor& out;
  ops::ConvAxis vertical;
  ops::ConvAxis horizontal;
};

/// x may be empty, and then only the padding is read.
struct DepthwiseConv {
  const Tensor& x;
  const Tensor& weights;
  const Tensor& out;
  const ops::DepthwiseOptions& options;
};

/// What every attention operator multiplies q . k by.
inline float score_scale(int64_t head_size) {
  return static_cast<float>(1 / __builtin_sqrt(static_cast<double>(head_size)));
}

struct Attention {
  const Tensor& q;
  const Tensor& k;
  const Tensor& v;
  const Tensor& out;
  const ops::AttentionOptions& options;
};

struct RelativeAttention {
  Attention attention;
  const ops::RelativePositions& positions;
};

struct LstmStep {
  const Tensor& gates;
  const Tensor& active;
  const Tensor& c;
  const Tensor& h;
};

struct Lstm {
  const Tensor& gates;
  const Tensor& recurrent;
  const Tensor& state;
  const Tensor& out;
};

/// x is [samples] and out [frames, bins], each of any stride. nfft is set; window_fn may be absent.
struct Spectrogram {
  const Tensor& x;
  const Tensor& out;
  const ops::SpectrogramOptions& options;
};

/// A sparse filter bank: band m is the sum over i in [starts[m], starts[m + 1]) of
/// weights[i] * bin[first_bins[m] + i - starts[m]].
struct MelBank {
  std::vector<int32_t> first_bins;
  std::vector<int32_t> starts;
  std::vector<float> weights;
};

/// Each x is [outer, bins, inner] and its out [outer, bands, inner], of any strides and not empty.
struct MelFilterBank {
  std::span<const Tensor> xs;
  std::span<const Tensor> outs;
  const MelBank& bank;
};

struct ToDecibels {
  const Tensor& x;
  const Tensor& out;
  const ops::DecibelOptions& options;
};

struct CachedAttention {
  const Tensor& qkv;
  const Tensor& sequences;
  const Tensor& positions;
  const Tensor& ancestry;
  const Tensor& cache;
  const Tensor& out;
};

/// The back end allocates memory.storage and marks every slot empty; the other fields are set.
struct MakeMemory {
  const Device& device;
  ops::AttentionMemory& memory;
};

struct StoreMemory {
  const Tensor& k;
  const Tensor& v;
  const Tensor& key_bias;
  const ops::AttentionMemory& memory;
  int64_t slot;
};

struct MemoryAttention {
  const Tensor& q;
  const ops::AttentionMemory& memory;
  const Tensor& slots;
  const Tensor& out;
};

struct MemoryScores {
  const Tensor& q;
  const ops::AttentionMemory& memory;
  int64_t slot;
  int64_t head;
  const Tensor& out;
};

struct LogitRules {
  const Tensor& rows;
  const Tensor& suppressed;
  ops::RuleTokens tokens;
  const Tensor& logits;
};

struct TopK {
  const Tensor& logits;
  const Tensor& ids;
  const Tensor& logprobs;
};

struct Sample {
  const Tensor& logits;
  const Tensor& rows;
  const Tensor& ids;
  const Tensor& logprobs;
};

struct AdvanceSearch {
  const Tensor& ids;
  const Tensor& logprobs;
  ops::RuleTokens tokens;
  const Tensor& rows;
  const Tensor& ancestry;
};

struct AdvanceTransducer {
  const Tensor& logits;
  const Tensor& bonuses;
  ops::TransducerRules rules;
  const Tensor& rows;
};

/// Every call. The CPU's kernels, the GPUs' launches and the cases of src/check are all declared
/// from this list, so a program does not link until a new call has all three.
// clang-format off
#define MELISMA_CALLS(X) \
  X(Copy) X(Fill) X(Sum) X(SumRepeats) X(Unary) X(Binary) \
  X(LayerNorm) X(Softmax) X(StandardizeColumns) X(MedianFilter) X(Embedding) X(ScatterRows) \
  X(NeighbourDots) X(MergeRows) X(NormLinear) X(FeedForward) \
  X(Matmul) X(Pack) X(Linear) X(PackedEmbedding) X(PackedConv) X(Im2col) X(Conv) \
  X(DepthwiseConv) X(Attention) X(RelativeAttention) X(Lstm) X(LstmStep) \
  X(Spectrogram) X(MelFilterBank) X(ToDecibels) \
  X(CachedAttention) X(MakeMemory) X(StoreMemory) X(MemoryAttention) X(MemoryScores) \
  X(LogitRules) X(TopK) X(Sample) X(AdvanceSearch) X(AdvanceTransducer)
// clang-format on

template <class Ignored, class... Calls>
using AfterFirst = std::variant<Calls...>;

#define MELISMA_AFTER_COMMA(Name) , Name
using Call = AfterFirst<void MELISMA_CALLS(MELISMA_AFTER_COMMA)>;
#undef MELISMA_AFTER_COMMA

}  // namespace melisma::calls
