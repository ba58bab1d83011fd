#include "models/speakers/embedding.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "models/speakers/turns.h"
#include "nn/batch_norm.h"

namespace melisma::speakers {
namespace {

constexpr int64_t kHeadOutputs = Head::kChannels * Head::kLastBands;
constexpr int64_t kNarrow = 128;
constexpr int64_t kGrowth = 32;
/// The widest row and a cache line, without which all rows would compete for the same sets.
constexpr int64_t kRowPitch = 1024 + 16;
constexpr int64_t kLastWidth = 512;
/// The rows, of 20 ms each, that share a gate.
constexpr int64_t kRunRows = 100;

/// The rows after each piece, which keep the convolutions from seeing the next.
constexpr int64_t kGapRows = 2;

int64_t rows_of(std::span<const float> piece) {
  return FilterBank::frames_of(std::ssize(piece)) / 2;
}

}  // namespace

struct Embedding::Room {
  Room(const Device& device, int64_t rows, int64_t longest_piece)
      : head(Tensor::empty(device, {Head::room_for(2 * longest_piece)})),
        inputs(Tensor::empty(device, {2 * rows, kHeadOutputs})),
        features(Tensor::empty(device, {rows * kRowPitch})),
        normalised(Tensor::empty(device, {rows * kRowPitch})),
        narrow(Tensor::empty(device, {rows * kNarrow})),
        small{Tensor::empty(device, narrow.shape()), Tensor::empty(device, narrow.shape())} {}

  Tensor head;
  Tensor inputs;
  Tensor features;
  Tensor normalised;
  Tensor narrow;
  std::array<Tensor, 2> small;
};

/// The work on several pieces, whose rows lie end to end.
class Embedding::Pass {
 public:
  Pass(const Embedding& network, const Room& room, std::span<const std::vector<float>> pieces)
      : network_(network), room_(room), pieces_(pieces) {
    std::vector<float> in_piece, in_run, runs_in_piece;  // Weights of means.
    std::vector<int32_t> run_starts, first_runs, run_of_row, piece_of_run, gaps;
    for (int32_t piece = 0; piece < std::ssize(pieces); ++piece) {
      const int64_t rows = rows_of(pieces[piece]);
      starts_.push_back(static_cast<int32_t>(in_run.size()));
      first_runs.push_back(static_cast<int32_t>(run_starts.size()));
      in_piece.insert(in_piece.end(), rows, 1.0F / static_cast<float>(rows));
      for (int64_t first = 0; first < rows; first += kRunRows) {
        const int64_t length = std::min(kRunRows, rows - first);
        run_of_row.insert(run_of_row.end(), length, static_cast<int32_t>(run_starts.size()));
        run_starts.push_back(static_cast<int32_t>(in_run.size()));
        in_run.insert(in_run.end(), length, 1.0F / static_cast<float>(length));
        runs_in_piece.push_back(static_cast<float>(length) / static_cast<float>(rows));
        piece_of_run.push_back(piece);
      }
      for (int64_t row = 0; row < kGapRows; ++row) {
        gaps.push_back(static_cast<int32_t>(in_run.size()));
        in_run.push_back(0);
        in_piece.push_back(0);
        run_of_row.push_back(0);
      }
    }
    rows_ = std::ssize(in_run);
    first_runs.push_back(static_cast<int32_t>(run_starts.size()));
    run_starts.push_back(static_cast<int32_t>(rows_));
    starts_.push_back(static_cast<int32_t>(rows_));
    piece_means_ = {upload(in_piece), upload(starts_)};
    run_means_ = {upload(in_run), upload(run_starts)};
    means_of_runs_ = {upload(runs_in_piece), upload(first_runs)};
    run_of_row_ = upload(run_of_row);
    piece_of_run_ = upload(piece_of_run);
    gaps_ = upload(gaps);
    zeros_ = filled(network.device_, {gaps_.count(), kNarrow}, 0);
  }

  std::vector<float> run() const {
    begin();
    for (const DenseBlock& block : network_.blocks_) {
      for (const DenseLayer& layer : block.layers) grow(layer, block.dilation);
      block.transition.apply(activated(block.norm), columns(0, block.transition.weights.outputs()));
    }
    return pool();
  }

 private:
  struct Means {
    Tensor weights;
    Tensor starts;

    void apply(const Tensor& x, const Tensor& out) const {
      ops::merge_rows(x, weights, starts, out);
    }
  };

  template <class Number>
  Tensor upload(const std::vector<Number>& values) const {
    return Tensor::from(network_.device_, {std::ssize(values)}, values);
  }

  Tensor columns(int64_t begin, int64_t end) const {
    return nn::shaped(room_.features, {rows_, kRowPitch}).slice(1, begin, end);
  }

  void begin() const {
    for (size_t i = 0; i < pieces_.size(); ++i) {
      const Tensor bands = network_.filter_bank_.apply(pieces_[i]);
      const Tensor frames =
          room_.inputs.slice(0, 2 * int64_t{starts_[i]}, 2 * int64_t{starts_[i + 1]});
      network_.head_.apply(bands, room_.head, frames.slice(0, 0, bands.extent(0)));
      ops::fill(0, frames.slice(0, bands.extent(0), frames.extent(0)));
    }
    convolve(room_.inputs.slice(0, 0, 2 * rows_), network_.delays_, {.stride = 2, .padding = 2},
             columns(0, kNarrow), ops::Activation::relu);
  }

  /// The features so far, through a batch norm and ReLU.
  Tensor activated(const nn::Depthwise& norm) const {
    const int64_t width = norm.bias.count();
    Tensor out = nn::shaped(room_.normalised, {rows_, width});
    norm.apply(columns(0, width).unsqueeze(0), out.unsqueeze(0), 1, ops::Activation::relu);
    return out;
  }

  void grow(const DenseLayer& layer, int dilation) const {
    const Tensor narrow = nn::shaped(room_.narrow, {rows_, kNarrow});
    layer.narrowing.apply(activated(layer.norm), narrow, ops::Activation::relu);
    ops::scatter_rows(zeros_, gaps_, narrow);
    const Tensor added = columns(layer.norm.bias.count(), layer.norm.bias.count() + kGrowth);
    convolve(narrow, layer.local, {.padding = dilation, .dilation = dilation}, added);

    // A run's context is its own mean and its piece's.
    const int64_t runs = piece_of_run_.count();
    const auto& [first, second] = room_.small;
    const Tensor context = nn::shaped(first, {runs, kNarrow});
    const Tensor means = nn::shaped(second, {std::ssize(pieces_), kNarrow});
    run_means_.apply(narrow, context);
    means_of_runs_.apply(context, means);
    ops::embedding(means, piece_of_run_, narrow.slice(0, 0, runs));
    ops::add(context, narrow.slice(0, 0, runs), context);
    const Tensor hidden = nn::shaped(second, {runs, kNarrow / 2});
    const Tensor gates = nn::shaped(first, {runs, kGrowth});
    const Tensor gates_of_rows = nn::shaped(second, added.shape());
    layer.context.apply(context, hidden, ops::Activation::relu);
    layer.gate.apply(hidden, gates);
    ops::embedding(gates, run_of_row_, gates_of_rows);
    ops::gate(added, gates_of_rows, added);
  }

  std::vector<float> pool() const {
    const Device& device = network_.device_;
    const Tensor x = activated(network_.last_norm_);
    const Tensor statistics = Tensor::empty(device, {std::ssize(pieces_), 2 * kLastWidth});
    piece_means_.apply(x, statistics.slice(1, 0, kLastWidth));
    // The mean product of a column and its standardised self is its deviation.
    const Tensor products = nn::shaped(room_.features, x.shape());
    ops::fill(0, products);
    std::vector<float> corrections;  // For an unbiased one.
    for (size_t i = 0; i < pieces_.size(); ++i) {
      const int64_t end = starts_[i + 1] - kGapRows;
      ops::standardize_columns(x.slice(0, starts_[i], end), products.slice(0, starts_[i], end));
      corrections.push_back(std::sqrt(1 + 1 / static_cast<float>(end - starts_[i] - 1)));
    }
    ops::multiply(products, x, products);
    const Tensor deviations = statistics.slice(1, kLastWidth, 2 * kLastWidth);
    piece_means_.apply(products, deviations);
    ops::multiply(deviations, upload(corrections).unsqueeze(1), deviations);
    const Tensor out =
        Tensor::empty(device, {std::ssize(pieces_), SpeakerNetworks::kEmbeddingSize});
    network_.projection_.apply(statistics, out);
    return out.to_floats();
  }

  const Embedding& network_;
  const Room& room_;
  std::span<const std::vector<float>> pieces_;
  std::vector<int32_t> starts_;  // Of each piece's rows, and then their number.
  int64_t rows_ = 0;
  Means piece_means_;
  Means run_means_;
  Means means_of_runs_;
  Tensor run_of_row_;
  Tensor piece_of_run_;
  Tensor gaps_;
  Tensor zeros_;
};

Embedding::Embedding(const NamedWeights& weights, ops::Precision precision)
    : device_(weights.device), filter_bank_(device_), head_(weights, precision) {
  const auto norm = [&](const std::string& name, int64_t channels) {
    return nn::BatchNorm(weights.loader(), name + ".batchnorm", channels);
  };
  const nn::Loader load = weights.loader(precision);
  const nn::Loader exact = weights.loader();  // For a few rows.
  delays_ =
      norm("xvector.tdnn.nonlinear", kNarrow)
          .after(weights("xvector.tdnn.linear.weight", {kNarrow, kHeadOutputs, 5}), precision);
  int64_t width = kNarrow;
  for (const auto& [layers, dilation] : {std::pair(12, 1), {24, 2}, {16, 2}}) {
    DenseBlock& block = blocks_.emplace_back();
    block.dilation = dilation;
    for (int layer = 1; layer <= layers; ++layer, width += kGrowth) {
      const std::string name = fmt::format("xvector.block{}.tdnnd{}.", blocks_.size(), layer);
      block.layers.push_back(
          {norm(name + "nonlinear1", width).layer(device_),
           norm(name + "nonlinear2", kNarrow)
               .after(weights(name + "linear1.weight", {kNarrow, width}), precision),
           load.linear(name + "cam_layer.linear_local", {kGrowth, kNarrow, 3}, false),
           exact.linear(name + "cam_layer.linear1", {kNarrow / 2, kNarrow}),
           exact.linear(name + "cam_layer.linear2", {kGrowth, kNarrow / 2})});
    }
    const std::string name = fmt::format("xvector.transit{}.", blocks_.size());
    block.norm = norm(name + "nonlinear", width).layer(device_);
    block.transition = load.linear(name + "linear", {width / 2, width}, false);
    width /= 2;
  }
  last_norm_ = norm("xvector.out_nonlinear", kLastWidth).layer(device_);
  const Shape shape = {SpeakerNetworks::kEmbeddingSize, 2 * kLastWidth};
  projection_ =
      nn::BatchNorm(weights.loader(), "xvector.dense.nonlinear.batchnorm", shape[0], false)
          .after(weights("xvector.dense.linear.weight", shape), ops::Precision::f32);
}

std::vector<float> Embedding::run(std::span<const std::vector<float>> pieces,
                                  const TakeTurn& take_turn) const {
  if (pieces.empty()) return {};
  const int64_t longest = rows_of(*std::ranges::max_element(pieces, {}, rows_of));
  // On a CPU the features of a pass should stay in the caches.
  const BackendTraits traits = device_.backend().traits();
  const int64_t most_rows =
      std::max(longest + kGapRows, traits.is_host ? 256 : traits.saturating_rows);
  std::vector<size_t> starts = {0};  // Of each pass's pieces, and then their number.
  int64_t rows = 0;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const int64_t own = rows_of(pieces[i]) + kGapRows;
    rows += own;
    if (rows <= most_rows) continue;
    starts.push_back(i);
    rows = own;
  }
  starts.push_back(pieces.size());
  std::vector<std::optional<Room>> rooms(traits.lanes);
  std::vector<float> embeddings(pieces.size() * SpeakerNetworks::kEmbeddingSize);
  run_in_turns(device_, take_turn, std::ssize(starts) - 1, traits.is_host ? 6 : 1,
               [&](int64_t pass, int lane) {
                 if (!rooms[lane]) rooms[lane].emplace(device_, most_rows, longest);
                 const auto own = pieces.subspan(starts[pass], starts[pass + 1] - starts[pass]);
                 std::ranges::copy(Pass(*this, *rooms[lane], own).run(),
                                   &embeddings[starts[pass] * SpeakerNetworks::kEmbeddingSize]);
               });
  return embeddings;
}

}  // namespace melisma::speakers
