#include "backends/exercises.h"

#include <array>
#include <cstddef>
#include <limits>

#include "core/backend.h"
#include "melisma/decoding_ops.h"

namespace melisma {
namespace {

using ops::Precision;

constexpr int64_t kHeads = 2;
constexpr int64_t kHeadSize = 64;  // Which every fast path takes.
constexpr int64_t kWidth = kHeads * kHeadSize;

/// Both devices compute in f32, in different orders.
constexpr float kF32 = 1e-4F;
/// Ten roundings to f16, whose relative error is 2^-11.
constexpr float kF16 = 5e-3F;
/// The CPU also rounds the inputs to 8 bits.
constexpr float kInt8 = 4e-2F;

void elementwise(Operands& make) {
  const Tensor x = make.input({9, kWidth}, DType::f16, -4, 4);
  ops::add(x, make.input({kWidth}), make.output(x.shape(), DType::f16));
  ops::add(make.input({9, 33}), make.input({3, 11}), make.output({9, 33}));
  ops::add_n_gradient(x, std::array{make.output({kWidth})});
  ops::gelu(x, make.output(x.shape()));
  ops::tanh(x, make.output(x.shape()));
  ops::silu(x, make.output(x.shape()));
  ops::maximum(x, x.select(0, 0), make.output(x.shape()));
  ops::glu(x, make.output({9, kWidth / 2}));
  ops::copy(x, make.output(x.shape()));
  ops::copy(x.transpose(0, 1), make.output({kWidth, 9}, DType::f16));
  ops::fill(3, make.output({301}, DType::f16));
}

void rows(Operands& make) {
  const Tensor x = make.input({9, 300});
  for (const int64_t width : {300, 33}) {  // With wide loads, and without.
    ops::layer_norm(x.slice(1, 0, width), make.input({width}), make.input({width}),
                    make.output({9, width}));
  }
  ops::softmax(x, make.output(x.shape()));
  ops::standardize_columns(x, make.output(x.shape()));
  ops::median_filter(x, 7, make.output(x.shape()));
  const Tensor ids = make.indices({8, 0, 3});
  const Tensor picked = make.output({3, 300});
  ops::embedding(x, ids, picked);
  ops::scatter_rows(picked, ids, make.result(make.input(x.shape())));
  ops::neighbour_dots(x, make.output({9, 3}));
  ops::merge_rows(x, make.input({9}), make.indices({0, 1, 5, 9}), make.output({3, 300}));
  ops::lstm(make.input({2, 36}), make.input({36, 9}), make.result(make.input({2, 9})),
            make.output({2, 9}));
  ops::lstm_step(make.input({2, 36}), make.indices({0, 1}), make.result(make.input({2, 9})),
                 make.result(make.input({2, 9})));
}

void front_end(Operands& make) {
  const Tensor power = make.output({5, 201});
  ops::spectrogram(make.input({1040}), power,
                   {.window_length = 400,
                    .window_step = 160,
                    .center_windows = false,
                    .layout = ops::SpectrogramLayout::time_frequency});
  const Tensor mel = make.output({5, 80});
  ops::mel_filter_bank(power, mel, {.nfilter = 80, .sample_rate = 16000, .axis = 1});
  ops::to_decibels(mel, make.output(mel.shape()), {.top_db = 8});
}

template <Precision kPrecision>
void products(Operands& make) {
  const DType type = kPrecision == Precision::f32 ? DType::f32 : DType::f16;
  const int64_t outputs = 3 * kHeadSize;
  const ops::PackedWeights weights =
      ops::pack(make.input({outputs, kWidth}, type, -0.2F, 0.2F), kPrecision);
  const Tensor bias = make.input({outputs});
  for (const int64_t rows : {1, 8, 80}) {
    const Tensor x = make.input({rows, kWidth}, type);
    const Tensor residual = make.result(make.input({rows, outputs}, type));
    ops::linear(x, weights, residual, {.bias = bias, .residual = residual});
    ops::linear(x, weights, make.output({rows, outputs}, type), {bias, ops::Activation::gelu});
    ops::linear(x, weights, make.output({rows, outputs}));
  }
  const Tensor x = make.input({8, kWidth}, type);
  const ops::Norm norm = {make.input({kWidth}), make.input({kWidth})};
  const Tensor normalised = make.input(x.shape(), type);
  const Tensor middle = make.input({8, outputs}, type);
  ops::norm_linear(x, norm, normalised, weights, make.output(middle.shape(), type));
  const ops::PackedWeights down =
      ops::pack(make.input({kWidth, outputs}, type, -0.2F, 0.2F), kPrecision);
  ops::feed_forward(x, {norm, weights, bias, ops::Activation::gelu, down}, normalised, middle,
                    make.output(x.shape(), type));
  ops::matmul(make.input({40, 32}, type), make.input({32, 24}, type), make.output({40, 24}, type));
  ops::embedding(weights, make.indices({191, 2}), make.output({2, kWidth}, type));
}

void integer_products(Operands& make) {
  std::vector<int8_t> values(size_t{24} * 24);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int8_t>(i * 37 % 255 - 127);
  const Tensor square = Tensor::empty(make.device(), {24, 24}, DType::i8);
  square.upload(std::as_bytes(std::span(values)));
  ops::matmul(square, square,
              make.result(make.indices(std::vector<int32_t>(values.size())).reshape({24, 24})));
}

void convolutions(Operands& make) {
  const auto as_signal = [](const Tensor& rows) { return rows.transpose(0, 1).unsqueeze(0); };
  const auto weights = [&](int64_t channels) {
    return ops::pack(make.input({kHeadSize, channels, 3}, DType::f16, -0.2F, 0.2F), Precision::f16);
  };
  const Tensor bias = make.input({kHeadSize});
  const Tensor hidden = as_signal(make.output({70, kHeadSize}, DType::f16));
  const Tensor stream = as_signal(make.result(make.input({35, kHeadSize}, DType::f16)));
  const Tensor mel = as_signal(make.input({70, 80}));
  ops::im2col(mel, 3, make.output({1, 68, 240}));
  ops::conv1d(mel, weights(80), hidden, {.padding = 1}, {bias, ops::Activation::gelu});
  ops::conv1d(hidden, weights(kHeadSize), stream, {.stride = 2, .padding = 1},
              {bias, ops::Activation::gelu, stream});
  ops::depthwise_conv(make.input({1, kHeadSize, 5, 4}), make.input({kHeadSize, 3, 3}),
                      make.output({1, kHeadSize, 3, 2}, DType::f16),
                      {{2, 1}, {2, 1}, bias, ops::Activation::silu});
}

void attention(Operands& make) {
  // More keys than a tile holds, and fewer.
  const std::array<int64_t, 2> lengths = {133, 9};
  const Tensor qkv = make.input({142, 3, kHeads, kHeadSize}, DType::f16, -2, 2);
  const Tensor bias = make.input({142}, DType::f32, 0, 2);
  ops::attention(qkv.select(1, 0), qkv.select(1, 1), qkv.select(1, 2),
                 make.output({142, kHeads, kHeadSize}, DType::f16),
                 {.lengths = lengths, .key_bias = bias, .precision = Precision::f16});
  const Tensor few = qkv.slice(0, 0, 9);
  ops::relative_attention(
      few.select(1, 0), few.select(1, 1), few.select(1, 2),
      {make.input({17, kHeads, kHeadSize}, DType::f16), make.input({kHeads, kHeadSize})},
      make.output({9, kHeads, kHeadSize}, DType::f16), {.precision = Precision::f16});
  const Tensor wide = make.input({19, 4, 1, 128}, DType::f16);
  ops::relative_attention(wide.select(1, 0), wide.select(1, 1), wide.select(1, 2),
                          {make.input({37, 1, 128}, DType::f16), make.input({1, 128})},
                          make.output({19, 1, 128}, DType::f16), {.precision = Precision::f16});
}

template <Precision kMemory>
void decoder_attention(Operands& make) {
  const Tensor cache = make.result(make.input({2, 4, 2, kHeads, kHeadSize}, DType::f16));
  const Tensor qkv = make.input({3, 3, kHeads, kHeadSize}, DType::f16, -2, 2);
  const Tensor q = qkv.select(1, 0);
  const Tensor slots = make.indices({0, 1, 1});
  ops::cached_attention(qkv, slots, make.indices({3, 2, 3}),
                        make.indices({0, 1, 0, 0, 0, 0, 1, 1}).reshape({2, 4}), cache,
                        make.output(q.shape(), DType::f16));

  const ops::AttentionMemory memory =
      ops::make_memory(make.device(), 2, kHeads, 300, kMemory, kHeadSize);
  for (const auto& [slot, keys] : {std::pair(0, 40), {1, 300}}) {
    const Tensor pairs = make.input({keys, 2, kHeads, kHeadSize}, DType::f16, -2, 2);
    ops::store_memory(pairs.select(1, 0), pairs.select(1, 1), make.input({keys}), memory, slot);
  }
  ops::memory_attention(q, memory, slots, make.output(q.shape(), DType::f16));
  const Tensor scores = make.output({3, 100});
  ops::memory_scores(q.select(1, 1), memory, 1, 1, scores);
  ops::softmax(scores, scores);
}

void search(Operands& make) {
  constexpr int64_t kVocabulary = 4160;  // Several groups share a row.
  constexpr ops::RuleTokens kTokens = {20, 4000, 4010, 4100};
  std::array<ops::SearchRow, 3> host = {};
  // So hot that the draw is not the best token.
  host[0] = {.sequence = 0, .temperature = 5, .seed = 7};
  host[1] = {.sequence = 1, .beam = 0, .beams = 2, .timestamps = 1, .sampled = 1, .score = -1};
  host[2] = {.sequence = 2, .beam = 1, .beams = 2, .timestamps = 1, .sampled = 1, .score = -1.01F};
  const Tensor table = Tensor::empty(make.device(), {3, ops::kSearchRowWords}, DType::i32);
  table.upload(std::as_bytes(std::span(host)));
  const Tensor suppressed =
      make.indices(std::vector<int32_t>(kVocabulary / 32, 0x0F0F)).unsqueeze(0);
  const Tensor logits = make.result(make.input({3, kVocabulary}, DType::f32, -8, 8));
  const Tensor ids = make.result(make.indices(std::vector<int32_t>(9, -1)).reshape({3, 3}));
  const Tensor logprobs = make.output({3, 3});
  const Tensor ancestry = make.result(make.indices({0, 0, 1, 1, 2, 2}).reshape({3, 2}));

  ops::apply_logit_rules(table, suppressed, kTokens, logits);
  ops::top_k(logits, ids, logprobs);
  ops::sample(logits, table, ids, logprobs);
  ops::advance_search(ids, logprobs, kTokens, table, ancestry);
  for (int64_t row = 0; row < 3; ++row) {
    constexpr int64_t kWord = sizeof(int32_t);
    make.result(table.select(0, row).slice(0, offsetof(ops::SearchRow, token) / kWord,
                                           offsetof(ops::SearchRow, score) / kWord));
  }
}

void transducer(Operands& make) {
  const std::array<ops::TransducerRow, 2> host = {{{.end = 9}, {.position = 3, .end = 9}}};
  const Tensor table = Tensor::empty(make.device(), {2, ops::kTransducerRowWords}, DType::i32);
  table.upload(std::as_bytes(std::span(host)));
  ops::advance_transducer(make.input({2, 605}, DType::f32, -8, 8), make.input({2, 600}),
                          {.blank = 599, .durations = 5}, table);
  for (int64_t row = 0; row < 2; ++row)
    make.result(
        table.select(0, row).slice(0, 0, offsetof(ops::TransducerRow, logprob) / sizeof(int32_t)));
}

/// Each pass reads what the last one wrote, so one that is lost or runs on stale values shows.
void replay(Operands& make) {
  const ops::PackedWeights weights =
      ops::pack(make.input({kWidth, kWidth}, DType::f16, -0.1F, 0.1F), Precision::f16);
  const Tensor stream = make.result(make.input({2, kWidth}, DType::f16));
  const Tensor bounded = make.output(stream.shape(), DType::f16);
  const std::function<void()> step = make.device().backend().record([&] {
    ops::tanh(stream, bounded);
    ops::linear(bounded, weights, stream, {.residual = stream});
  });
  for (int pass = 0; pass < 4; ++pass) step();
  make.device().synchronize();
}

constexpr std::array kExercises = {
    Exercise{"element-by-element operators", elementwise, kF16},
    Exercise{"operators along rows", rows, kF32},
    Exercise{"the log-mel front end", front_end, 10 * kF32},
    Exercise{"f32 products", products<Precision::f32>, kF32, true},
    Exercise{"f16 products", products<Precision::f16>, kF16, true},
    Exercise{"int8 products", products<Precision::int8>, kInt8, true},
    Exercise{"integer products", integer_products, 0},
    Exercise{"convolutions", convolutions, kF16, true},
    Exercise{"attention", attention, kF16, true},
    Exercise{"the decoder's attention", decoder_attention<Precision::f16>, kF16, true},
    Exercise{"the decoder's attention in 8 bits", decoder_attention<Precision::int8>, kInt8, true},
    Exercise{"the search for tokens", search, kF32},
    Exercise{"the transducer's search", transducer, 0},
    Exercise{"a replayed step", replay, kF16, true},
};

Tensor moved_to(const Device& device, const Tensor& tensor) {
  std::vector<std::byte> bytes(tensor.count() * size_of(tensor.dtype()));
  tensor.download(bytes);
  Tensor moved = Tensor::empty(device, tensor.shape(), tensor.dtype());
  moved.upload(bytes);
  return moved;
}

}  // namespace

std::span<const Exercise> exercises() { return kExercises; }

Tensor Operands::upload(const Shape& shape, DType dtype, std::span<const float> values) const {
  const Tensor converted = Tensor::empty(cpu_, shape, dtype);
  ops::copy(Tensor::from(cpu_, shape, values), converted);
  return moved_to(device_, converted);
}

Tensor Operands::input(const Shape& shape, DType dtype, float low, float high) {
  std::uniform_real_distribution<float> spread(low, high);
  std::vector<float> values(shape.count());
  for (float& value : values) value = spread(random_);
  return upload(shape, dtype, values);
}

Tensor Operands::indices(const std::vector<int32_t>& values) const {
  return Tensor::from(device_, {std::ssize(values)}, values);
}

Tensor Operands::output(const Shape& shape, DType dtype) {
  const std::vector<float> nans(shape.count(), std::numeric_limits<float>::quiet_NaN());
  return result(upload(shape, dtype, nans));
}

std::vector<std::vector<float>> Operands::read_results() const {
  std::vector<std::vector<float>> all;
  for (const Tensor& result : results_) {
    if (result.dtype() == DType::i32) {
      std::vector<int32_t> integers(result.count());
      result.download(std::as_writable_bytes(std::span(integers)));
      all.emplace_back(integers.begin(), integers.end());
    } else {
      all.push_back(moved_to(cpu_, result).to_floats());
    }
  }
  return all;
}

}  // namespace melisma
