// A decoder's attention to its own tokens.
#include "backends/cpu/kernels/head.h"
#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/vector_math.h"

MELISMA_KERNELS_BEGIN

namespace {

/// Positions ahead at which to prefetch: a head's are too far apart for the hardware to follow.
constexpr int64_t kLookAhead = 12;

/// A row's place in the cache.
struct Place {
  int32_t sequence;
  int32_t position;
  const int32_t* ancestors;  // Null if an index is out of range.
};

Place place_of(const calls::CachedAttention& call, int64_t row) {
  const int32_t sequence = data<int32_t>(call.sequences)[row * call.sequences.stride(0)];
  const int32_t position = data<int32_t>(call.positions)[row * call.positions.stride(0)];
  const auto is_sequence = [&](int32_t index) {
    return index >= 0 && index < call.cache.extent(0);
  };
  if (!is_sequence(sequence) || position < 0 || position >= call.cache.extent(1)) return {};
  const int32_t* ancestors = data<int32_t>(call.ancestry) + sequence * call.cache.extent(1);
  if (!std::all_of(ancestors, ancestors + position + 1, is_sequence)) return {};
  return {sequence, position, ancestors};
}

/// A head is held in registers, so its size is a constant.
template <class Stored, int kHead>
void attend_to_cache(const calls::CachedAttention& call, const Place& place, int64_t row,
                     int64_t head, float* weights) {
  constexpr int kHeadVectors = kHead / kLanes;
  const int64_t width = call.out.extent(1) * kHead;
  const int64_t count = place.position + 1;
  const int64_t positions = call.cache.extent(1);
  const Stored* cache = data<Stored>(call.cache) + head * kHead;
  const auto key_at = [&](int64_t position) {
    return cache + (place.ancestors[position] * positions + position) * 2 * width;
  };
  const auto prefetch = [](const Stored* at) {
    for (size_t i = 0; i < kHead; i += 64 / sizeof(Stored)) __builtin_prefetch(at + i, 0, 2);
  };

  float values[kHead];
  Elements(call.qkv).copy_to(row * 3 * width + head * kHead, kHead, values);
  Floats query[kHeadVectors];
  for (int v = 0; v < kHeadVectors; ++v) query[v] = load(values + v * kLanes) * binary_scale(kHead);
  for (int64_t position = 0; position < count; ++position) {
    const Stored* key = key_at(position);
    prefetch(key_at(std::min(position + kLookAhead, count - 1)));
    prefetch(key + width);
    Floats sums[2] = {};
    MELISMA_UNROLL
    for (int v = 0; v < kHeadVectors; ++v)
      sums[v % 2] = fma(query[v], load(key + v * kLanes), sums[v % 2]);
    weights[position] = sum_across(sums[0] + sums[1])[0];
  }
  std::fill(weights + count, weights + round_up(count, kLanes), kMasked);
  const float inverse = 1 / exponentiate_row(weights, round_up(count, kLanes));

  Floats sums[kHeadVectors] = {};
  for (int64_t position = 0; position < count; ++position) {
    const Stored* value = key_at(position) + width;
    const Floats weight = splat(weights[position]);
    MELISMA_UNROLL
    for (int v = 0; v < kHeadVectors; ++v) sums[v] = fma(weight, load(value + v * kLanes), sums[v]);
  }
  for (int v = 0; v < kHeadVectors; ++v) store(sums[v] * inverse, values + v * kLanes);
  Elements(call.out).write(row * width + head * kHead, kHead, values);
}

}  // namespace

void run(Context& context, const calls::CachedAttention& call) {
  const int64_t rows = call.out.extent(0);
  const int64_t heads = call.out.extent(1);
  const int64_t size = call.out.extent(2);
  const int64_t width = heads * size;
  const int64_t positions = call.cache.extent(1);
  const Scratch scratch = context.scratch(
      std::max(round_up(positions, kLanes), 2 * width) * sizeof(float), rows * sizeof(Place));
  auto* places = reinterpret_cast<Place*>(scratch.shared);

  context.parallel_ranges(rows, 4, [&](int64_t begin, int64_t end, int thread) {
    for (int64_t row = begin; row < end; ++row) {
      const Place place = places[row] = place_of(call, row);
      if (place.ancestors == nullptr) continue;
      const float* pair =
          Elements(call.qkv).read((row * 3 + 1) * width, 2 * width, scratch.of<float>(thread));
      Elements(call.cache)
          .write((place.sequence * positions + place.position) * 2 * width, 2 * width, pair);
    }
  });

  decltype(&attend_to_cache<float, kLargestHead>) attend = nullptr;
  with_head_size(size, [&]<int kSize>(std::integral_constant<int, kSize> /*size*/) {
    attend = call.cache.dtype() == DType::f32 ? attend_to_cache<float, kSize>
                                              : attend_to_cache<Half, kSize>;
  });
  const int64_t grain = divide_up(rows * heads, (rows == 1 ? 1 : 4) * context.threads());
  context.parallel_ranges(rows * heads, grain, [&](int64_t begin, int64_t end, int thread) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t row = task / heads;
      if (places[row].ancestors == nullptr) {
        write_nan(call.out, task * size, size);
      } else {
        attend(call, places[row], row, task % heads, scratch.of<float>(thread));
      }
    }
  });
}

MELISMA_KERNELS_END
