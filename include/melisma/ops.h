// The operator library. docs/operators.md has the formulas and error bounds.
//
// Every operator runs on the device of its tensors and writes into an `out` that the caller made.
// "Floating" means f32, f16 or bf16; arithmetic is f32 whatever is stored. Any strided view will do
// unless an operator asks for "contiguous rows", a last axis of stride 1. `out` may be the very
// view that an input is where an operator says "in place", and must not overlap an input otherwise.
// A wrong shape, type or device throws Error, naming the operator, what it expected and what it
// got.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "melisma/error.h"
#include "melisma/export.h"
#include "melisma/tensor.h"

namespace melisma::ops {

// ---- Element by element ----

/// out = x, of the same shape. Converts between floating types, rounding to nearest even.
MELISMA_EXPORT void copy(const Tensor& x, const Tensor& out);
MELISMA_EXPORT void fill(float value, const Tensor& out);

/// out = a + b, floating, types mixed freely. Shapes are aligned at their last axes; along each
/// axis out has the larger extent, and the smaller, which must divide it, repeats. That is NumPy's
/// broadcasting where the smaller is 1, and ggml's tiling otherwise. In place.
MELISMA_EXPORT void add(const Tensor& a, const Tensor& b, const Tensor& out);

/// out = a * b, with the shapes and types of add. In place.
MELISMA_EXPORT void multiply(const Tensor& a, const Tensor& b, const Tensor& out);

/// out = a / (1 + e^-b). This and the next two have the shapes and types of add. In place.
MELISMA_EXPORT void gate(const Tensor& a, const Tensor& b, const Tensor& out);
/// out = max(a, b). With a NaN, it may be either.
MELISMA_EXPORT void maximum(const Tensor& a, const Tensor& b, const Tensor& out);
/// out = max(|a|, |b|).
MELISMA_EXPORT void maximum_magnitude(const Tensor& a, const Tensor& b, const Tensor& out);

/// Indices [begin, end) of an axis.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;
};

/// out = the sum of one or more floating inputs, in order, rounded once. Each repeats to out's
/// shape as in add. With `rows`, only that range of the second-last axis is read and written. In
/// place.
MELISMA_EXPORT void add_n(std::span<const Tensor> inputs, const Tensor& out,
                          std::optional<Range> rows = {});
/// The gradient of add_n: each input's is out's, summed over the repeats of that input.
MELISMA_EXPORT void add_n_gradient(const Tensor& out_gradient,
                                   std::span<const Tensor> input_gradients);

/// Floating, in place.
MELISMA_EXPORT void tanh(const Tensor& x, const Tensor& out);
/// x (1 + erf(x / sqrt 2)) / 2. Floating, in place.
MELISMA_EXPORT void gelu(const Tensor& x, const Tensor& out);
/// max(x, 0). Floating, in place.
MELISMA_EXPORT void relu(const Tensor& x, const Tensor& out);
/// x / (1 + e^-x). Floating, in place.
MELISMA_EXPORT void silu(const Tensor& x, const Tensor& out);
/// a / (1 + e^-b), where a and b are the halves of the last axis: x [..., 2 n] -> out [..., n].
/// Floating.
MELISMA_EXPORT void glu(const Tensor& x, const Tensor& out);

// ---- Along an axis ----

/// Normalises the last axis, then applies gain and bias, both f32 [width]. Floating, contiguous
/// rows, in place.
MELISMA_EXPORT void layer_norm(const Tensor& x, const Tensor& gain, const Tensor& bias,
                               const Tensor& out, float epsilon = 1e-5F);
/// Over the last axis. Floating, contiguous rows, in place.
MELISMA_EXPORT void softmax(const Tensor& x, const Tensor& out);

struct StandardizeOptions {
  bool unbiased = false;  ///< The variance is over one less than the number of rows.
  float epsilon = 0;      ///< Added to the deviation.
};

/// Gives each column of f32 [..., rows, columns] mean 0 and deviation 1; a constant column becomes
/// 0. Contiguous rows, in place.
MELISMA_EXPORT void standardize_columns(const Tensor& x, const Tensor& out,
                                        const StandardizeOptions& options = {});
/// Over the last axis, with an odd width up to 129. Edges are mirrored without repeating the edge
/// value; rows of at most width / 2 are copied. Floating; out has x's type.
MELISMA_EXPORT void median_filter(const Tensor& x, int width, const Tensor& out);

// ---- Rows by index ----

/// out[i] = table[ids[i]]. table [rows, width] and out [n, width] are floating with contiguous
/// rows; ids is i32 [n]. The host cannot see ids, so one out of range gives a row of NaN.
MELISMA_EXPORT void embedding(const Tensor& table, const Tensor& ids, const Tensor& out);
/// table[ids[i]] = x[i], the inverse of embedding. Ids are distinct; one out of range is skipped.
MELISMA_EXPORT void scatter_rows(const Tensor& x, const Tensor& ids, const Tensor& table);

// ---- Neighbouring rows ----

/// out[i, k] = x[i] . x[i + k], or 0 where that is past the last row. x is floating [rows, width]
/// and out f32 [rows, any], both with contiguous rows.
MELISMA_EXPORT void neighbour_dots(const Tensor& x, const Tensor& out);
/// out[j] = the sum of weights[i] x[i] over i in [starts[j], starts[j + 1]). x [rows, width] and
/// out [n, width] are floating with contiguous rows; weights is f32 [rows] and starts i32 [n + 1].
/// A run that is backwards or out of range gives a row of NaN.
MELISMA_EXPORT void merge_rows(const Tensor& x, const Tensor& weights, const Tensor& starts,
                               const Tensor& out);

// ---- Products ----

/// How the operands of a product are held. Sums are f32 in every case.
enum class Precision { f32, f16, int8 };

/// out [..., m, n] = a [..., m, k] times b [..., k, n] or [k, n]. Floating, types mixed freely; or
/// i8 operands with an exact i32 result.
MELISMA_EXPORT void matmul(const Tensor& a, const Tensor& b, const Tensor& out);

/// Weights laid out once for one device's products; see pack.
struct PackedWeights {
  Shape shape;  ///< As given to pack.
  Precision precision = Precision::f32;
  Tensor storage;  ///< The layout is the device's own.

  int64_t outputs() const { return shape[0]; }
  int64_t inputs() const { return shape.count() / shape[0]; }
};

/// Packs contiguous floating weights, [outputs, inputs] or a convolution's [outputs, channels,
/// taps], times `scale`. int8 quantises them in groups, and the products that use them may quantise
/// their input too.
MELISMA_EXPORT PackedWeights pack(const Tensor& weights, Precision precision, float scale = 1);

enum class Activation { none, gelu, relu, silu };

/// What follows a product in the same pass: out = activation(product + bias) + residual.
struct Epilogue {
  Tensor bias = {};  ///< f32 or f16 [outputs], contiguous. CUDA is fastest with out's type.
  Activation activation = Activation::none;
  Tensor residual = {};  ///< The shape and type of out, and may be out itself.
};

/// out [rows, outputs] = x [rows, inputs] times the transposed weights. Floating, contiguous rows.
/// On the CPU a row's result does not depend on the other rows or on the number of threads.
MELISMA_EXPORT void linear(const Tensor& x, const PackedWeights& weights, const Tensor& out,
                           const Epilogue& epilogue = {});
/// embedding from the rows of packed weights, for a table that is tied to a projection.
MELISMA_EXPORT void embedding(const PackedWeights& table, const Tensor& ids, const Tensor& out);

// ---- Layers that a device may do in one pass ----
//
// Each gives what the operators that it names would. The tensors for the results in between are
// room that a device may use or leave alone, apart from all else. The CPU leaves f32 ones alone
// where it can: it takes a block of rows through the whole layer, in the weights' precision.

/// The arguments of layer_norm.
struct Norm {
  Tensor gain;
  Tensor bias;
  float epsilon = 1e-5F;
};

/// layer_norm into `normalised`, and then linear.
MELISMA_EXPORT void norm_linear(const Tensor& x, const Norm& norm, const Tensor& normalised,
                                const PackedWeights& weights, const Tensor& out,
                                const Epilogue& epilogue = {});

struct FeedForward {
  Norm norm;
  PackedWeights up;
  Tensor up_bias = {};
  Activation activation = Activation::none;
  PackedWeights down = {};
  Tensor down_bias = {};
};

/// layer_norm into `normalised`, linear into `middle`, and linear with x as its residual. In place.
MELISMA_EXPORT void feed_forward(const Tensor& x, const FeedForward& layer,
                                 const Tensor& normalised, const Tensor& middle, const Tensor& out);

// ---- Convolutions (cross-correlation, zero padding, floating) ----

/// One spatial axis. Tap k of output o reads input o * stride + k * dilation - padding.
struct ConvAxis {
  int stride = 1;
  int padding = 0;
  int dilation = 1;
};

/// The number of outputs along an axis. Throws if the padded input is shorter than the kernel.
MELISMA_EXPORT int64_t conv_output_extent(int64_t input, int64_t taps, const ConvAxis& axis);

/// x [batch, channels, length] -> out [batch, out length, channels * taps].
MELISMA_EXPORT void im2col(const Tensor& x, int taps, const Tensor& out, const ConvAxis& axis = {});
/// x [batch, channels, height, width] -> out [batch, out height, out width, channels * rows *
/// columns].
MELISMA_EXPORT void im2col(const Tensor& x, int kernel_rows, int kernel_columns, const Tensor& out,
                           const ConvAxis& vertical = {}, const ConvAxis& horizontal = {});
/// x [batch, channels, length], weights [outputs, channels / groups, taps] -> out [batch, outputs,
/// out length]. Each group of adjacent outputs reads its own group of channels.
MELISMA_EXPORT void conv1d(const Tensor& x, const Tensor& weights, const Tensor& out,
                           const ConvAxis& axis = {}, int groups = 1);
/// The same with packed weights and an epilogue. In out and the residual, the outputs axis has
/// stride 1: they are transposed views of [batch, out length, outputs], which is what linear reads.
MELISMA_EXPORT void conv1d(const Tensor& x, const PackedWeights& weights, const Tensor& out,
                           const ConvAxis& axis = {}, const Epilogue& epilogue = {});
/// x [batch, channels, height, width], weights [outputs, channels / groups, rows, columns] ->
/// out [batch, outputs, out height, out width].
MELISMA_EXPORT void conv2d(const Tensor& x, const Tensor& weights, const Tensor& out,
                           const ConvAxis& vertical = {}, const ConvAxis& horizontal = {},
                           int groups = 1);

struct DepthwiseOptions {
  ConvAxis vertical = {};
  ConvAxis horizontal = {};
  Tensor bias = {};  ///< f32 [channels], contiguous.
  Activation activation = Activation::none;
};

/// A filter for each channel, then the bias and the activation: x [batch, channels, height, width],
/// weights [channels, rows, columns] -> out [batch, channels, out height, out width]. If x has one
/// channel, every filter reads it. It is fastest where the channels of all three have stride 1.
MELISMA_EXPORT void depthwise_conv(const Tensor& x, const Tensor& weights, const Tensor& out,
                                   const DepthwiseOptions& options = {});

// ---- Attention ----

/// The head sizes that every attention operator takes, on every device. A call's is the last extent
/// of its queries.
inline constexpr std::array<int64_t, 3> kHeadSizes = {32, 64, 128};

struct AttentionOptions {
  /// Sequences laid end to end, each attending to itself alone: their lengths, which sum to the
  /// number of queries and to the number of keys. Empty is one sequence, where those may differ.
  std::span<const int64_t> lengths = {};
  Tensor key_bias = {};  ///< Finite f32 [keys], contiguous, added to every score of that key.
  bool causal = false;   ///< Query i sees keys up to i + keys - queries.
  Precision precision = Precision::f32;  ///< The least that is wanted; a device may give more.
};

/// out = softmax(q k' / sqrt(head size) + bias) v for each head, without storing the scores. q and
/// out are [queries, heads, head size], k and v [keys, heads, head size]. Floating, contiguous
/// rows.
MELISMA_EXPORT void attention(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& out,
                              const AttentionOptions& options = {});

/// What a key's distance from a query adds to its score, as in Transformer-XL.
struct RelativePositions {
  /// Floating [2 * reach + 1, heads, head size], contiguous rows. Key j has row reach + j - i of
  /// them for query i, so a sequence has at most reach + 1 tokens.
  Tensor keys;
  Tensor query_bias;  ///< f32 [heads, head size], contiguous: added to q for this term alone.
};

/// attention with the scores (q . k + (q + query bias) . position key) / sqrt(head size) + bias,
/// for as many queries as keys.
MELISMA_EXPORT void relative_attention(const Tensor& q, const Tensor& k, const Tensor& v,
                                       const RelativePositions& positions, const Tensor& out,
                                       const AttentionOptions& options = {});

// ---- Recurrence ----

/// An LSTM over one sequence, with PyTorch's gates in their order: input, forget, cell, output.
/// gates [steps, 4 * hidden] is each step's input after its projection and both biases, as linear
/// gives it. recurrent [4 * hidden, hidden] is contiguous, as is state [2, hidden], which holds h
/// and then c, and is advanced. out [steps, hidden] is each step's h. f32, contiguous rows.
MELISMA_EXPORT void lstm(const Tensor& gates, const Tensor& recurrent, const Tensor& state,
                         const Tensor& out);
/// One step of many sequences. gates is f32 [rows, 4 * hidden], after both projections and both
/// biases. It advances c, f32 [rows, hidden], and writes h, floating of that shape. A row whose
/// entry in `active`, i32 [rows] or no tensor, is 0 keeps both. Contiguous rows.
MELISMA_EXPORT void lstm_step(const Tensor& gates, const Tensor& active, const Tensor& c,
                              const Tensor& h);

// ---- Audio (f32; the arguments and defaults of NVIDIA DALI's operators) ----

enum class SpectrogramLayout { frequency_time, time_frequency };

struct SpectrogramOptions {
  int window_length = 512;
  int window_step = 256;
  int nfft = 0;  ///< At least window_length; 0 is window_length.
  /// f32 [window_length], contiguous. The default is DALI's Hann window, shifted by half a sample.
  Tensor window_fn = {};
  int power = 2;  ///< 1 for magnitude.
  bool center_windows = true;
  bool reflect_padding = true;
  SpectrogramLayout layout = SpectrogramLayout::frequency_time;
};

/// [nfft / 2 + 1, frames], or the transpose, by the layout.
MELISMA_EXPORT Shape spectrogram_shape(int64_t samples, const SpectrogramOptions& options);
/// x is [samples], with any further axes of extent 1.
MELISMA_EXPORT void spectrogram(const Tensor& x, const Tensor& out,
                                const SpectrogramOptions& options = {});

enum class MelFormula { slaney, htk };

struct MelOptions {
  int nfilter = 128;
  float sample_rate = 44100;
  float freq_low = 0;
  float freq_high = 0;  ///< 0 is half the sample rate.
  bool normalize = true;
  MelFormula mel_formula = MelFormula::slaney;
  std::optional<int> axis = {};  ///< Of frequency. The default is max(0, rank - 2).
};

/// Turns the frequency axis of a spectrogram into `nfilter` mel bands.
MELISMA_EXPORT void mel_filter_bank(const Tensor& x, const Tensor& out,
                                    const MelOptions& options = {});
/// A batch in one pass. Its members share the number of bins and may differ in every other extent.
MELISMA_EXPORT void mel_filter_bank(std::span<const Tensor> xs, std::span<const Tensor> outs,
                                    const MelOptions& options = {});

struct DecibelOptions {
  float multiplier = 10;
  std::optional<float> reference = {};  ///< The default is the largest value of x.
  float cutoff_db = -200;
  std::optional<float> top_db = {};  ///< Raises results to at least their maximum less this.
};

/// out = multiplier * log10(max(x / reference, 10 ^ (cutoff_db / multiplier))). In place.
MELISMA_EXPORT void to_decibels(const Tensor& x, const Tensor& out,
                                const DecibelOptions& options = {});

}  // namespace melisma::ops
