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

/// `scale` times 2^x for x <= 0 to within 0.2%, which is under the rounding to eight bits that
/// follows.
MELISMA_INLINE Floats rough_exp2(Floats x, float scale = 1) {
  x = max(splat(-30), x);
#if MELISMA_VECTOR_BYTES == 64
  constexpr int kDownwards = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;
  const Floats f = _mm512_maskz_reduce_ps(kAll, x, kDownwards);  // Within [0, 1].
  const Floats power = fma(fma(splat(0.3371849F * scale), f, splat(0.6576346F * scale)), f,
                           splat(1.0017266F * scale));
  return _mm512_maskz_scalef_ps(kAll, power, x);
#else
  const Floats shifted = x + kRounder;
  const Floats f = x - (shifted - kRounder);
  const Floats power = fma(fma(splat(0.2384257F * scale), f, splat(0.7034436F * scale)), f,
                           splat(1.0004431F * scale));
  return Floats(Words(power) + (Words(shifted) << 23U));
#endif
}

/// A block's scores for one vector of queries. Adding a key's bias twice costs less than storing
/// the sum.
struct BiasedScores {
  MELISMA_INLINE Floats operator[](int key) const { return load(scores[key] + lane) + bias[key]; }

  MELISMA_INLINE Floats peak() const {
    Floats peaks[4];
    MELISMA_UNROLL
    for (int i = 0; i < 4; ++i) peaks[i] = (*this)[i];
    for (int key = 4; key < kKeyBlock; key += 4) {
      MELISMA_UNROLL
      for (int i = 0; i < 4; ++i) peaks[i] = max(peaks[i], (*this)[key + i]);
    }
    return max(max(peaks[0], peaks[1]), max(peaks[2], peaks[3]));
  }

  const Scores& scores;
  const float* bias;
  int lane;
};

void exponentiate(const Scores& scores, const float* bias, Exact::Panel& weights, BlockMass& mass) {
  for (int lane = 0; lane < kPanel; lane += kLanes) {
    const BiasedScores x{scores, bias, lane};
    const Floats peak = x.peak();
    Floats sum = {};
    for (int key = 0; key < kKeyBlock; ++key) {
      const Floats weight = exp2(x[key] - peak);
      sum += weight;
      store(weight, weights.values[key] + lane);
    }
    store(peak, mass.peak + lane);
    store(sum, mass.sum + lane);
  }
}

/// Rounds level(key), within [0, 255], for every key of a block, and returns their sum. They are
/// not negative, so they are stored without kColumnOffset.
template <class Level>
MELISMA_INLINE Floats store_levels(const Level& level, int lane, Int8Heads::Panel& weights) {
  Ints sum = {};
  for (int key = 0; key < kKeyBlock; key += 4) {
    Words quad = {};
    MELISMA_UNROLL
    for (unsigned i = 0; i < 4; ++i) quad |= Words(round_to_ints(level(key + i))) << (8 * i);
    sum = dot(sum, Ints(quad), splat_int(0x01010101));
    store_as(quad, weights.quads[key / 4] + lane);
  }
  return to_floats(finish(sum));
}

void exponentiate(const Scores& scores, const float* bias, Int8Heads::Panel& weights,
                  BlockMass& mass) {
  constexpr float kLargestByte = (127 + kColumnOffset) / 1.002F;
  for (int lane = 0; lane < kPanel; lane += kLanes) {
    const BiasedScores x{scores, bias, lane};
    const Floats peak = x.peak();
    Floats step = splat(1 / kLargestByte);
    Floats sum;
    if constexpr (kNarrowSums) {
      Floats powers[kKeyBlock];
      Floats squares[4] = {};
      for (int key = 0; key < kKeyBlock; key += 4) {
        MELISMA_UNROLL
        for (int i = 0; i < 4; ++i) {
          const Floats power = powers[key + i] = rough_exp2(x[key + i] - peak);
          squares[i] = fma(power, power, squares[i]);
        }
      }
      step = sqrt(max(squares[0] + squares[1], squares[2] + squares[3])) * (1 / kMaxLength);
      const Floats inverse = 1 / step;
      sum = store_levels([&](int key) { return powers[key] * inverse; }, lane, weights);
    } else {
      sum = store_levels([&](int key) { return rough_exp2(x[key] - peak, kLargestByte); }, lane,
                         weights);
    }
    store(step, weights.steps + lane);
    store(peak, mass.peak + lane);
    store(sum * step, mass.sum + lane);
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
      q.prefetch(
          std::min(index + 8, first_ + queries_ - 1) * call_.q.stride(0) + head * call_.q.stride(1),
          size_);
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

  void mask_later_keys(int64_t block, int64_t query, Scores& scores) const {
    for (int key = 0; key < kKeyBlock; ++key) {
      const int64_t first_to_see = block * kKeyBlock + key - (keys_ - queries_) - query;
      std::fill_n(scores[key], std::clamp<int64_t>(first_to_see, 0, kPanel), kMasked);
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
      if (call_.options.causal) mask_later_keys(block, query, scores);
      exponentiate(scores, biases() + block * kKeyBlock, weights[block], masses[block]);
    }
    normalize(weights, masses);

    alignas(64) float result[kLargestHead][kPanel];
    multiply(values(head), size_, weights, 1, result[0], kPanel);
    write_results(head, query, result);
  }

  void write_results(int64_t head, int64_t query,
                     const float (&result)[kLargestHead][kPanel]) const {
    const Elements out(call_.out);
    const int64_t count = std::min<int64_t>(kPanel, queries_ - query);
    for (int64_t first = 0; first < count; first += kLanes) {
      float rows[kLanes][kLargestHead];
      for (int64_t c = 0; c < size_; c += kLanes) {
        Floats square[kLanes];
        MELISMA_UNROLL
        for (int i = 0; i < kLanes; ++i) square[i] = load(result[c + i] + first);
        transpose(square);
        MELISMA_UNROLL
        for (int i = 0; i < kLanes; ++i)
          store(square[i] + load(value_center(head) + c), rows[i] + c);
      }
      for (int64_t i = first; i < std::min(count, first + kLanes); ++i) {
        out.write((first_ + query + i) * call_.out.stride(0) + head * call_.out.stride(1), size_,
                  rows[i - first]);
      }
    }
  }

  const calls::Attention& call_;
  const std::optional<Distances<Format>>& distances_;
  int64_t first_;
  int64_t queries_;
  int64_t keys_;
  int64_t blocks_;
  int64_t size_;        // Of a head...
  int64_t groups_;      // ...and in groups.
  size_t block_bytes_;  // Of keys.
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
