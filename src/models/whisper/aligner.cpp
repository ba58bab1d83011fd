#include "models/whisper/aligner.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "models/whisper/log_mel.h"

namespace melisma::whisper {
namespace {

constexpr int kMedianWidth = 7;
constexpr int64_t kTraceMatrices = 2;
constexpr int64_t kFocusColumns = 10;

/// The path must give every column to some row, so a row's stretch takes in the pause or the
/// hesitation before its token. Its attention does not: that rises sharply as the token begins.
/// This moves each start to where the first tenth of the stretch's squared attention has passed.
void move_to_onsets(std::span<const float> attention, int64_t columns, std::span<int64_t> starts) {
  for (size_t row = 0; row < starts.size(); ++row) {
    const int64_t last = row + 1 < starts.size() ? starts[row + 1] : columns - 1;
    const auto stretch = attention.subspan(row * columns + starts[row], last - starts[row] + 1);
    float before = 0.1F * std::inner_product(stretch.begin(), stretch.end(), stretch.begin(), 0.0F);
    for (const float weight : stretch.first(stretch.size() - 1)) {
      before -= weight * weight;
      if (before <= 0) break;
      ++starts[row];
    }
  }
}

/// A matrix with a column for each key, as one with a column for each position.
std::vector<float> by_position(std::span<const float> matrix, std::span<const int32_t> keys) {
  const size_t width = keys.back() + 1;
  std::vector<float> spread(matrix.size() / width * keys.size());
  auto to = spread.begin();
  for (; !matrix.empty(); matrix = matrix.subspan(width))
    to = std::ranges::transform(keys, to, [&](int32_t key) { return matrix[key]; }).out;
  return spread;
}

/// `sums` are the heads' contrast, [rows, keys], and for onsets their attention after it. `keys`
/// has each position's.
void find_frames(std::span<const float> sums, std::span<const int32_t> keys,
                 const RowSizes& key_sizes, Alignment& alignment) {
  const int64_t count = std::ssize(alignment.frames);
  const int64_t columns = std::ssize(keys);
  const size_t size = count * (keys.back() + 1);
  std::vector<int64_t>& starts = alignment.frames =
      warp(by_position(sums.first(size), keys), count, columns);
  if (sums.size() > size) {
    std::vector<float> weights = by_position(sums.subspan(size), keys);
    for (int64_t column = 0; column < columns; ++column) {
      const int32_t sharers = key_sizes[keys[column]];
      for (int64_t row = 0; sharers > 1 && row < count; ++row)
        weights[row * columns + column] /= static_cast<float>(sharers);
    }
    move_to_onsets(weights, columns, starts);
    for (int64_t row = 0; row < count; ++row) {
      const float* const onset = &weights[row * columns + starts[row]];
      alignment.focus[row] =
          std::accumulate(onset, onset + std::min(kFocusColumns, columns - starts[row]), 0.0F);
    }
  }
  for (int64_t& start : starts) start *= kFramesPerPosition;
}

}  // namespace

std::vector<int64_t> warp(std::span<const float> matrix, int64_t rows, int64_t columns) {
  enum class Move : uint8_t { diagonal, up, left };
  constexpr float kWall = std::numeric_limits<float>::infinity();
  std::vector<Move> moves(rows * columns);
  std::vector<float> costs(columns, kWall);  // Of the row above, until overwritten.
  for (int64_t row = 0; row < rows; ++row) {
    float diagonal = row == 0 ? 0 : kWall;
    float left = kWall;
    for (int64_t column = 0; column < columns; ++column) {
      const float up = costs[column];
      const bool is_diagonal = diagonal < up && diagonal < left;
      const bool is_up = up < diagonal && up < left;
      moves[row * columns + column] = is_diagonal ? Move::diagonal : is_up ? Move::up : Move::left;
      left = (is_diagonal ? diagonal : is_up ? up : left) - matrix[row * columns + column];
      costs[column] = left;
      diagonal = up;
    }
  }
  std::vector<int64_t> starts(rows);
  for (int64_t row = rows - 1, column = columns - 1; row >= 0 && column >= 0;) {
    starts[row] = column;
    const Move move = moves[row * columns + column];
    if (move != Move::left) --row;
    if (move != Move::up) --column;
  }
  return starts;
}

Aligner::Aligner(const Network& network, Decoder& decoder)
    : network_(network),
      decoder_(decoder),
      indices_(Tensor::empty(network.device, {network.shape.text_positions}, DType::i32)),
      matrices_(Tensor::empty(
          network.device, {kTraceMatrices * network.shape.text_positions * kWindowPositions})) {}

Tensor Aligner::upload(std::span<const int32_t> indices) {
  Tensor tensor = indices_.slice(0, 0, std::ssize(indices));
  tensor.upload(std::as_bytes(indices));
  return tensor;
}

Aligner::Pending Aligner::trace(const Place& place, std::span<const int32_t> cells, int64_t first,
                                int64_t count, int64_t skipped, Mark mark, Alignment alignment) {
  const int64_t columns = place.frames / kFramesPerPosition;
  alignment.frames.assign(columns > 0 ? count : count - skipped, 0);
  if (mark == Mark::onset) alignment.focus.assign(alignment.frames.size(), 0);
  if (columns == 0) return [alignment] { return alignment; };
  const std::vector<int32_t> keys = rows_of_positions(place.key_sizes, columns);
  const Tensor all = nn::shaped(matrices_, {kTraceMatrices, std::ssize(cells), keys.back() + 1});
  const Tensor weights = all.select(0, 0);
  const Tensor wanted = weights.slice(0, first, first + count);
  const Tensor smoothed = all.select(0, 1).slice(0, 0, count);
  const Tensor sums =
      Tensor::empty(network_.device, {mark == Mark::onset ? 2 : 1, count, keys.back() + 1});
  const Tensor indices = upload(cells);
  for (size_t head = 0; head < network_.alignment_heads.size(); ++head) {
    const auto gather = [&](const Tensor& x, const Tensor& sum) {
      head == 0 ? ops::copy(x, sum) : ops::add(sum, x, sum);
    };
    decoder_.alignment_scores(head, indices, place.slot, weights);
    ops::softmax(weights, weights);
    if (mark == Mark::onset) gather(wanted, sums.select(0, 1));
    ops::standardize_columns(weights, weights);
    // Merged keys are smooth already, and seven of them would span a word.
    ops::median_filter(wanted, place.is_thinned ? 1 : kMedianWidth, smoothed);
    gather(smoothed, sums.select(0, 0));
  }
  return [=, key_sizes = place.key_sizes]() mutable {
    find_frames(sums.to_floats(), keys, key_sizes, alignment);
    alignment.focus.erase(alignment.focus.begin(), alignment.focus.begin() + skipped);
    alignment.frames.erase(alignment.frames.begin(), alignment.frames.begin() + skipped);
    return std::move(alignment);
  };
}

/// Each token's probability among the text tokens, from the row of `hidden` that predicts it.
std::vector<float> Aligner::probabilities(const Tensor& hidden, std::span<const int32_t> tokens) {
  std::vector<float> result(tokens.size());
  for (int64_t first = 0; first < std::ssize(tokens); first += decoder_.max_logit_rows()) {
    const int64_t count = std::min(decoder_.max_logit_rows(), std::ssize(tokens) - first);
    const Tensor logits = decoder_.logits(hidden.slice(0, first, first + count));
    const Tensor text = logits.slice(1, 0, network_.tokenizer.special().end);
    ops::softmax(text, text);
    std::vector<int32_t> places;
    for (int64_t i = 0; i < count; ++i)
      places.push_back(static_cast<int32_t>(i * logits.extent(1) + tokens[first + i]));
    const Tensor picked = matrices_.slice(0, 0, count).unsqueeze(1);
    ops::embedding(logits.reshape({logits.count(), 1}), upload(places), picked);
    picked.download(std::as_writable_bytes(std::span(result).subspan(first, count)));
  }
  return result;
}

Alignment Aligner::by_second_pass(const Place& place, std::span<const int32_t> opening,
                                  std::span<const int32_t> text, Mark mark) {
  text = text.first(std::min(text.size(), network_.shape.text_positions - opening.size() - 1));
  if (text.empty()) return {};
  std::vector<int32_t> tokens(opening.begin(), opening.end());
  tokens.insert(tokens.end(), text.begin(), text.end());
  tokens.push_back(network_.tokenizer.special().end);

  std::vector<ops::SearchRow> rows;
  std::vector<int32_t> cells;
  for (const int32_t token : tokens) {
    rows.push_back(decoder_.row_for(token, std::ssize(rows), place.sequence, place.slot));
    cells.push_back(rows.back().cell);
  }
  decoder_.share_start(place.sequence, place.sequence, 0);
  const Tensor hidden = decoder_.forward(decoder_.upload(rows));
  // A row attends to the speech of the token that it predicts.
  const int64_t first = std::ssize(opening) - 1;
  Alignment alignment{{text.begin(), text.end()},
                      probabilities(hidden.slice(0, first, hidden.extent(0)), text),
                      {}};
  return trace(place, cells, first, std::ssize(text) + 1, 0, mark, std::move(alignment))();
}

Aligner::Pending Aligner::from_search(const Place& place, int64_t begin, int64_t end,
                                      int64_t prefix, const SearchPath& hypothesis) {
  Alignment alignment{hypothesis.tokens, {}, {}};
  // The token that reached the limit was never run.
  if (hypothesis.ending == Hypothesis::Ending::token_limit) alignment.tokens.pop_back();
  const int64_t count = std::ssize(alignment.tokens);
  if (count == 0) return [] { return Alignment(); };
  std::vector<int32_t> cells;
  for (int64_t position = begin; position < end + prefix; ++position) {
    cells.push_back(decoder_.row_for(0, position, place.sequence, place.slot).cell);
  }
  for (int64_t i = 0; i < count; ++i) {
    cells.push_back(hypothesis.cells[i]);
    alignment.probabilities.push_back(std::exp(hypothesis.logprobs[i]));
  }
  return trace(place, cells, end - begin - 1, prefix + count + 1, prefix, Mark::onset,
               std::move(alignment));
}

}  // namespace melisma::whisper
