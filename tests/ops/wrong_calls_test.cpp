// A wrong call names the operator, what it expected and what it got.
#include <cmath>

#include "melisma/decoding_ops.h"
#include "ops/on_cpu.h"

namespace melisma {
namespace {

using WrongCall = OnCpu;

#define EXPECT_REFUSED(call, message) EXPECT_EQ(refusal([&] { ops::call; }), message)

TEST_F(WrongCall, MissingForeignOrOverlappingTensors) {
  const Tensor x = counting({6});
  const Tensor foreign = Tensor::empty(Device::open("cpu", {.threads = 1}), {6});
  EXPECT_REFUSED(copy({}, x), "copy: expected x to be a tensor, got none");
  EXPECT_REFUSED(add(x, {}, x), "add: expected b to be a tensor, got none");
  EXPECT_REFUSED(tanh(x, foreign),
                 "tanh: expected out to be on the device of the other tensors (cpu), got a "
                 "separately opened device (cpu)");
  EXPECT_REFUSED(gelu(x.slice(0, 0, 4), x.slice(0, 2, 6)),
                 "gelu: expected out to be the same view as an input or apart from it in memory, "
                 "got f32 [4]");
  EXPECT_REFUSED(median_filter(x, 3, x),
                 "median_filter: expected out to be apart from the inputs in memory, got f32 [6]");
  EXPECT_REFUSED(add(x, x.slice(0, 0, 2), x),
                 "add: expected out to be the same view as an input or apart from it in memory, "
                 "got f32 [6]");
  EXPECT_EQ(x.to_floats(), (Values{1, 2, 3, 4, 5, 6}));
}

TEST_F(WrongCall, ElementByElement) {
  const Tensor x = empty({2, 6});
  EXPECT_REFUSED(copy(x, empty({2, 6}, DType::i32)),
                 "copy: expected out to be f32, f16 or bf16, got i32 [2, 6]");
  EXPECT_REFUSED(fill(128, empty({1}, DType::i8)),
                 "fill: expected value to be a whole number that out's type holds, got 128");
  EXPECT_REFUSED(add(x, empty({4}), x),
                 "add: expected b to be of a shape that repeats to [2, 6], got f32 [4]");
  EXPECT_REFUSED(add(x, x, empty({4, 6})),
                 "add: expected out to be of shape [2, 6], got f32 [4, 6]");
  EXPECT_REFUSED(add_n({}, x), "add_n: expected at least one input, got none");
  EXPECT_REFUSED(add_n({&x, 1}, x, ops::Range{1, 3}),
                 "add_n: expected rows to be a range within the 2 of out, got 1 to 3");
  EXPECT_REFUSED(add_n_gradient(empty({6}), {&x, 1}),
                 "add_n_gradient: expected each input gradient to be of a shape that repeats to "
                 "[6], got f32 [2, 6]");
}

TEST_F(WrongCall, AlongAnAxisAndByIndex) {
  const Tensor x = empty({2, 6}), out = empty({2, 6});
  EXPECT_REFUSED(layer_norm(x, empty({5}), empty({6}), out),
                 "layer_norm: expected gain to be of shape [6], got f32 [5]");
  EXPECT_REFUSED(softmax(empty({6, 2}).transpose(0, 1), out),
                 "softmax: expected x to be contiguous along its last axis, got f32 [2, 6] with "
                 "strides [1, 2]");
  EXPECT_REFUSED(standardize_columns(empty({6}), out),
                 "standardize_columns: expected x to be of rank 2 or more, got f32 [6]");
  for (const int width : {-1, 0, 4, 131}) {
    EXPECT_REFUSED(
        median_filter(x, width, out),
        "median_filter: expected width to be odd, from 1 to 129, got " + std::to_string(width));
  }
  EXPECT_REFUSED(embedding(x, empty({2}), out), "embedding: expected ids to be i32, got f32 [2]");
  EXPECT_REFUSED(scatter_rows(x, ints({0}), out),
                 "scatter_rows: expected x to be of shape [1, 6], got f32 [2, 6]");
  EXPECT_REFUSED(neighbour_dots(x, empty({3, 2})),
                 "neighbour_dots: expected out to be of shape [2, any], got f32 [3, 2]");
  EXPECT_REFUSED(merge_rows(x, empty({2}), ints({0, 2}), out),
                 "merge_rows: expected out to be of shape [1, 6], got f32 [2, 6]");
}

TEST_F(WrongCall, WholeLayers) {
  const Tensor x = empty({2, 6}), normalised = empty({2, 6}), middle = empty({2, 4});
  const auto zeros = [&](const Shape& shape, ops::Precision precision) {
    const Tensor weights = empty(shape);
    ops::fill(0, weights);
    return ops::pack(weights, precision);
  };
  ops::FeedForward layer{.norm = {empty({6}), empty({6})},
                         .up = zeros({4, 6}, ops::Precision::f32),
                         .down = zeros({6, 4}, ops::Precision::f16)};
  EXPECT_REFUSED(norm_linear(x, layer.norm, middle, layer.up, middle),
                 "norm_linear: expected normalised to be of shape [2, 6], got f32 [2, 4]");
  EXPECT_REFUSED(feed_forward(x, layer, normalised, empty({2, 5}), x),
                 "feed_forward: expected middle to be of shape [2, 4], got f32 [2, 5]");
  EXPECT_REFUSED(feed_forward(x, layer, normalised, middle, x),
                 "feed_forward: expected weights of one precision, got two");
}

TEST_F(WrongCall, Products) {
  const Tensor x = empty({1, 2, 4}), out = empty({1, 3, 4});
  EXPECT_REFUSED(matmul(x, empty({5, 3}), out),
                 "matmul: expected b to be of shape [4, any], got f32 [5, 3]");
  const Tensor bytes = empty({1, 131072}, DType::i8);
  EXPECT_REFUSED(matmul(bytes, bytes.transpose(0, 1), empty({1, 1}, DType::i32)),
                 "matmul: expected an inner extent of at most 131071 for i8, got 131072");
  EXPECT_REFUSED(conv1d(x, empty({3, 5, 1}), out),
                 "conv1d: expected weights to be of shape [any, 2, any], got f32 [3, 5, 1]");
  EXPECT_REFUSED(conv1d(x, empty({3, 2, 3}), out),
                 "conv1d: expected out to be of shape [1, 3, 2], got f32 [1, 3, 4]");
  EXPECT_REFUSED(conv2d(x, x, out),
                 "conv2d: expected x to be of shape [any, any, any, any], got f32 [1, 2, 4]");
  EXPECT_REFUSED(im2col(x, 1, out, {.stride = 0}),
                 "im2col: expected stride to be 1 or more, got 0");
  // Dividing towards zero would make this one output.
  EXPECT_REFUSED(conv_output_extent(4, 3, {.stride = 2, .dilation = 2}),
                 "conv_output_extent: expected a padded input that holds 3 taps at dilation 2, got "
                 "4 elements");
}

TEST_F(WrongCall, HeadSizes) {
  const std::string unsupported = ": expected the head size to be one of 32, 64, 128, got ";
  const Tensor odd = empty({1, 2, 48}), small = empty({1, 2, 32}), large = empty({1, 2, 128});
  const Tensor zero = ints({0});
  EXPECT_REFUSED(attention(odd, odd, odd, empty(odd.shape())), "attention" + unsupported + "48");
  EXPECT_REFUSED(attention(small, large, large, empty(small.shape())),
                 "attention: expected k to be of shape [any, 2, 32], got f32 [1, 2, 128]");
  EXPECT_REFUSED(cached_attention(empty({1, 3, 2, 48}), zero, zero, zero.unsqueeze(0),
                                  empty({1, 1, 2, 2, 48}), odd),
                 "cached_attention" + unsupported + "48");
  EXPECT_REFUSED(make_memory(odd.device(), 1, 2, 9, ops::Precision::f32, 256),
                 "make_memory" + unsupported + "256");
  const ops::AttentionMemory memory =
      ops::make_memory(odd.device(), 1, 2, 9, ops::Precision::f32, 32);
  EXPECT_REFUSED(store_memory(large, large, {}, memory, 0),
                 "store_memory: expected k to be of shape [any, 2, 32], got f32 [1, 2, 128]");
  EXPECT_REFUSED(memory_attention(large, memory, zero, empty(large.shape())),
                 "memory_attention: expected q to be of shape [any, 2, 32], got f32 [1, 2, 128]");
  EXPECT_REFUSED(memory_scores(large.select(1, 0), memory, 0, 0, empty({1, 9})),
                 "memory_scores: expected q to be of shape [any, 32], got f32 [1, 128]");
}

TEST_F(WrongCall, Audio) {
  const Tensor x = empty({5, 4}), out = empty({128, 4});
  EXPECT_REFUSED(spectrogram(x, out),
                 "spectrogram: expected x to be one channel, with other axes of extent 1, got f32 "
                 "[5, 4]");
  EXPECT_REFUSED(spectrogram_shape(600, {.nfft = 256}),
                 "spectrogram: expected nfft from window_length to 65536, got 256");
  EXPECT_REFUSED(spectrogram_shape(511, {.center_windows = false}),
                 "spectrogram: expected at least window_length samples when windows are not "
                 "centred, got 511");
  EXPECT_REFUSED(
      mel_filter_bank(x, out, {.sample_rate = 16000, .freq_high = 8001}),
      "mel_filter_bank: expected freq_high to be at most half the sample rate, got 8001");
  EXPECT_REFUSED(mel_filter_bank(x, out, {.axis = 2}),
                 "mel_filter_bank: expected x to be of a rank with axis 2, got f32 [5, 4]");
  EXPECT_REFUSED(mel_filter_bank(std::vector{x, empty({6, 4})}, std::vector{out, empty({128, 4})}),
                 "mel_filter_bank: expected x to be of shape [5, 4], got f32 [6, 4]");
  EXPECT_REFUSED(to_decibels(x, x, {.reference = 0}),
                 "to_decibels: expected reference to be finite and above 0, got 0");
  EXPECT_REFUSED(to_decibels(x, x, {.top_db = NAN}),
                 "to_decibels: expected top_db to be 0 or more, got nan");
}

}  // namespace
}  // namespace melisma
