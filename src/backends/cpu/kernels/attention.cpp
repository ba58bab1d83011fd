// Attention over whole sequences. Everything is transposed: a vector's lanes are queries, so the
// softmax needs no sum across lanes, and its output is already the right operand of the product
// with the values. Scores exist for one block of keys and one panel of queries at a time.
#include <optional>

#include "backends/cpu/kernels/head.h"
#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/position_scores.h"

MELISMA_KERNELS_BEGIN

namespace {

constexpr int64_t kTaskQueries = 64;

using Exact = FloatFormat<float>;
using Scores = float[kKeyBlock][kPanel];

/// Of one block of keys, for each query: the largest score, and the sum of 2^(score - largest).
struct BlockMass {
  float peak[kPanel];
  float sum[kPanel];
};

/// 2^x for x <= 0 to within 0.2%, which is under the rounding to eight bits that follows.
MELISMA_INLINE Floats rough_exp2(Floats x) {
  x = max(splat(-30), x);
  const Floats shifted = x + kRounder;
  const Floats f = x - (shifted - kRounder);
  const Floats power = fma(fma(splat(0.2384257F), f, splat(0.7034436F)), f, splat(1.0004431F));
  return Floats(Words(power) + (Words(shifted) << 23U));
}

MELISMA_INLINE Floats peak_of(const Scores& scores, int lane) {
  Floats peaks[4];
  MELISMA_UNROLL
  for (int i = 0; i < 4; ++i) peaks[i] = load(scores[i] + lane);
  for (int key = 4; key < kKeyBlock; key += 4) {
    MELISMA_UNROLL
    for (int i = 0; i < 4; ++i) peaks[i] = max(peaks[i], load(scores[key + i] + lane));
  }
  return max(max(peaks[0], peaks[1]), max(peaks[2], peaks[3]));
}

void exponentiate(Scores& scores, Exact::Panel& weights, BlockMass& mass) {
  for (int lane = 0; lane < kPanel; lane += kLanes) {
    const Floats peak = peak_of(scores, lane);
    Floats sum = {};
    for (int key = 0; key < kKeyBlock; ++key) {
      const Floats weight = exp2(load(scores[key] + lane) - peak);
      sum += weight;
      store(weight, weights.values[key] + lane);
    }
    store(peak, mass.peak + lane);
    store(sum, mass.sum + lane);
  }
}

/// The weights are not negative, so they are stored without kColumnOffset.
void exponentiate(Scores& scores, Int8Heads::Panel& weights, BlockMass& mass) {
  constexpr float kLargestByte = (127 + kColumnOffset) / 1.002F;
  for (int lane = 0; lane < kPanel; lane += kLanes) {
    const Floats peak = peak_of(scores, lane);
    Floats squares[4] = {};
    for (int key = 0; key < kKeyBlock; key += 4) {
      MELISMA_UNROLL
      for (int i = 0; i < 4; ++i) {
        const Floats weight = rough_exp2(load(scores[key + i] + lane) - peak);
        if (kNarrowSums) squares[i] = fma(weight, weight, squares[i]);
        store(weight, scores[key + i] + lane);
      }
    }
    Floats step = splat(1 / kLargestByte);
    if (kNarrowSums) {
      step = sqrt(max(squares[0] + squares[1], squares[2] + squares[3])) * (1 / kMaxLength);
    }

    const Floats inverse = 1 / step;
    Ints sum = {};
    for (int key = 0; key < kKeyBlock; key += 4) {
      Words quad = {};
      MELISMA_UNROLL
      for (unsigned i = 0; i < 4; ++i) {
        // The sum's low byte is the level. All else of it is a constant, taken off below.
        quad += Words(fma(load(scores[key + i] + lane), inverse, splat(0x1p23F))) << (8 * i);
      }
      quad -= 0x4B000000U;
      sum = dot(sum, Ints(quad), splat_int(0x01010101));
      store_as(quad, weights.quads[key / 4] + lane);
    }
    store(step, weights.steps + lane);
    store(peak, mass.peak + lane);
    store(to_floats(finish(sum)) * step, mass.sum + lane);
  }
}

MELISMA_INLINE void rescale(Exact::Panel& weights, int lane, Floats factor) {
  for (auto& key : weights.values) store(load(key + lane) * factor, key + lane);
}

MELISMA_INLINE void rescale(Int8Heads::Panel& weights, int lane, Floats factor) {
  store(load(weights.steps + lane) * factor, weights.steps + lane);
}

/// The relative positions of a call.
template <class Format>
struct Distances {
  PositionKeys<Format> keys;
  const float* query_bias;
};

/// One sequence, for all heads.
template <class Format>
class Sequence {
 public:
  using Row = typename Format::Row;
  using Panel = typename Format::Panel;

  Sequence(const calls::Attention& call, const std::optional<Distances<Format>>& distances,
           int64_t first, int64_t queries, int64_t keys)
      : call_(call),
        distances_(distances),
        first_(first),
        queries_(queries),
        keys_(keys),
        blocks_(divide_up(keys, kKeyBlock)),
        size_(call.q.extent(2)),
        groups_(divide_up(size_, kHeadGroup)),
        block_bytes_(RowTiles<Format>::bytes(kKeyBlock, groups_)),
        head_bytes_(blocks_ * block_bytes_ + RowTiles<Format>::bytes(size_, blocks_) +
                    size_ * sizeof(float)) {}

  size_t shared_bytes() const {
    return heads() * head_bytes_ + blocks_ * kKeyBlock * sizeof(float);
  }
  size_t thread_bytes() const {
    return blocks_ * (sizeof(Panel) + sizeof(BlockMass)) +
           (distances_ ? PositionKeys<Format>::products_bytes(blocks_) : 0);
  }

  void attend(Context& context, const Scratch& scratch) {
    scratch_ = scratch;
    const Tensor& bias = call_.options.key_bias;
    prepare_biases(bias ? data<float>(bias) + first_ : nullptr, keys_, biases());
    unbiased_ = std::find_if(biases(), biases() + keys_, [](float b) { return b != 0; }) - biases();
    context.parallel_for(2 * heads(), [&](int64_t task, int /*thread*/) {
      task % 2 == 0 ? encode_values(task / 2) : encode_keys(task / 2);
    });
    const int64_t pieces = divide_up(queries_, kTaskQueries);
    context.parallel_for(heads() * pieces, [&](int64_t task, int thread) {
      const int64_t begin = task % pieces * kTaskQueries;
      for (int64_t query = begin; query < std::min(queries_, begin + kTaskQueries);
           query += kPanel) {
        attend_panel(task / pieces, query, thread);
      }
    });
  }

 private:
  int64_t heads() const { return call_.q.extent(1); }
  std::byte* head_start(int64_t head) const { return scratch_.shared + head * head_bytes_; }
  RowTiles<Format> keys(int64_t head, int64_t block) const {
    return {reinterpret_cast<Row*>(head_start(head) + block * block_bytes_), groups_};
  }
  RowTiles<Format> values(int64_t head) const {
    return {reinterpret_cast<Row*>(head_start(head) + blocks_ * block_bytes_), blocks_};
  }
  float* value_center(int64_t head) const {
    return reinterpret_cast<float*>(head_start(head + 1)) - size_;
  }
  float* biases() const { return reinterpret_cast<float*>(head_start(heads())); }

  void encode_keys(int64_t head) const {
    const CenteredHead source(call_.k, first_, keys_, head);
    float row[kLargestHead] = {};
    for (int64_t key = 0; key < blocks_ * kKeyBlock; ++key) {
      source.read_row(key, row);
      keys(head, key / kKeyBlock).encode(key % kKeyBlock, row);
    }
  }

  void encode_values(int64_t head) const {
    const CenteredHead source(call_.v, first_, keys_, head);
    std::copy_n(source.center(), size_, value_center(head));
    float channels[kLargestHead][kKeyBlock];
    for (int64_t block = 0; block < blocks_; ++block) {
      source.read_channels(block, channels);
      for (int64_t c = 0; c < size_; ++c) {
        Row& row = values(head).at(c, block);
        Format::encode_row(channels[c], row);
        if constexpr (!std::is_same_v<Format, Exact>) row.start = 0;  // No offset to cancel.
      }
    }
  }

  /// `bias` is that of all heads, or null.
  void encode_queries(int64_t head, int64_t query, const float* bias, Panel* panels) const {
    const Elements q(call_.q);
    const float scale = binary_scale(size_);
    float row[kLargestHead] = {};
    for (int i = 0; i < kPanel; ++i) {
      const int64_t index = first_ + std::min(query + i, queries_ - 1);
      const float* from = q.read(index * call_.q.stride(0) + head * call_.q.stride(1), size_, row);
      for (int64_t c = 0; c < size_; c += kLanes) {
        const Floats value = load(from + c);
        store((bias == nullptr ? value : value + load(bias + head * size_ + c)) * scale, row + c);
      }
      for (int64_t group = 0; group < groups_; ++group) {
        Format::encode_column(row + group * kHeadGroup, panels[group], i);
      }
    }
  }

  void bias_and_mask(int64_t block, int64_t query, Scores& scores) const {
    const bool causal = call_.options.causal;
    const float* bias = biases() + block * kKeyBlock;
    if (!causal && (block + 1) * kKeyBlock <= unbiased_) return;
    for (int key = 0; key < kKeyBlock; ++key) {
      const int64_t first_to_see = block * kKeyBlock + key - (keys_ - queries_) - query;
      const auto unseeing =
          static_cast<int32_t>(causal ? std::clamp<int64_t>(first_to_see, 0, kPanel) : 0);
      for (int lane = 0; lane < kPanel; lane += kLanes) {
        const Floats score = load(scores[key] + lane) + bias[key];
        store(lane_numbers() + lane < unseeing ? splat(kMasked) : score, scores[key] + lane);
      }
    }
  }

  /// Brings the blocks' weights to one scale, on which each query's sum to 1.
  void normalize(Panel* weights, BlockMass* masses) const {
    for (int lane = 0; lane < kPanel; lane += kLanes) {
      Floats peak = load(masses[0].peak + lane);
      for (int64_t b = 1; b < blocks_; ++b) peak = max(peak, load(masses[b].peak + lane));
      Floats sum = {};
      for (int64_t b = 0; b < blocks_; ++b) {
        const Floats gap = load(masses[b].peak + lane) - peak;
        const Floats factor = gap < -40 ? Floats{} : exp2(gap);  // Subnormal products are slow.
        sum = fma(factor, load(masses[b].sum + lane), sum);
        store(factor, masses[b].peak + lane);
      }
      const Floats inverse = 1 / sum;
      for (int64_t b = 0; b < blocks_; ++b) {
        rescale(weights[b], lane, load(masses[b].peak + lane) * inverse);
      }
    }
  }

  void attend_panel(int64_t head, int64_t query, int thread) const {
    auto* weights = scratch_.of<Panel>(thread);
    auto* masses = reinterpret_cast<BlockMass*>(weights + blocks_);
    alignas(64) Panel queries[kMostHeadGroups];
    alignas(64) Scores scores;
    const float* by_position = nullptr;
    if (distances_) {
      encode_queries(head, query, distances_->query_bias, queries);
      by_position = distances_->keys.score(head, query, blocks_, queries,
                                           reinterpret_cast<float*>(masses + blocks_));
    }
    encode_queries(head, query, nullptr, queries);
    for (int64_t block = 0; block < blocks_; ++block) {
      multiply(keys(head, block), kKeyBlock, queries, 1, scores[0], kPanel);
      if (distances_) add_position_scores(by_position + block * kKeyBlock * kPanel, scores);
      bias_and_mask(block, query, scores);
      exponentiate(scores, weights[block], masses[block]);
    }
    normalize(weights, masses);

    alignas(64) float result[kLargestHead][kPanel];
    multiply(values(head), size_, weights, 1, result[0], kPanel);
    const Elements out(call_.out);
    for (int i = 0; i < std::min<int64_t>(kPanel, queries_ - query); ++i) {
      const int64_t offset =
          (first_ + query + i) * call_.out.stride(0) + head * call_.out.stride(1);
      float spare[kLargestHead];
      float* row = out.place(offset, spare);
      for (int64_t c = 0; c < size_; ++c) row[c] = result[c][i] + value_center(head)[c];
      out.write(offset, size_, row);
    }
  }

  const calls::Attention& call_;
  const std::optional<Distances<Format>>& distances_;
  int64_t first_;
  int64_t queries_;
  int64_t keys_;
  int64_t blocks_;
  int64_t size_;          // Of a head...
  int64_t groups_;        // ...and in groups.
  int64_t unbiased_ = 0;  // The keys before the first that has a bias.
  size_t block_bytes_;    // Of keys.
  size_t head_bytes_;
  Scratch scratch_ = {};
};

/// `positions` may be null.
template <class Format>
void attend_sequences(Context& context, const calls::Attention& call,
                      const ops::RelativePositions* positions) {
  const std::span<const int64_t> lengths = call.options.lengths;
  const int64_t longest = lengths.empty() ? call.k.extent(0) : std::ranges::max(lengths);
  std::optional<Distances<Format>> distances;
  if (positions != nullptr) {
    distances.emplace(
        Distances<Format>{{positions->keys, longest}, data<float>(positions->query_bias)});
  }
  const Sequence<Format> largest(call, distances, 0, longest, longest);
  const Scratch scratch = context.scratch(
      largest.thread_bytes(), largest.shared_bytes() + (distances ? distances->keys.bytes() : 0));
  if (distances) distances->keys.encode(context, scratch.shared + largest.shared_bytes());

  const auto attend = [&](int64_t first, int64_t queries, int64_t keys) {
    Sequence<Format>(call, distances, first, queries, keys).attend(context, scratch);
  };
  if (lengths.empty()) return attend(0, call.q.extent(0), call.k.extent(0));
  int64_t first = 0;
  for (const int64_t length : lengths) {
    if (length > 0) attend(first, length, length);
    first += length;
  }
}

void attend_sequences(Context& context, const calls::Attention& call,
                      const ops::RelativePositions* positions) {
  call.options.precision == ops::Precision::int8
      ? attend_sequences<Int8Heads>(context, call, positions)
      : attend_sequences<Exact>(context, call, positions);
}

}  // namespace

void run(Context& context, const calls::Attention& call) {
  attend_sequences(context, call, nullptr);
}

void run(Context& context, const calls::RelativeAttention& call) {
  attend_sequences(context, call.attention, &call.positions);
}

MELISMA_KERNELS_END
