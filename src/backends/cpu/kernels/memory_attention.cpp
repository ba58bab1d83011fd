// Attention from a few rows to a stored input. Each head's keys and values are packed as weights
// are, one after the other, so that a decoder step reads the memory as a single stream.
#include "backends/cpu/kernels/head.h"
#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/product.h"
#include "backends/cpu/kernels/vector_math.h"

MELISMA_KERNELS_BEGIN

namespace {

/// The most rows that share one pass over a head.
constexpr int64_t kRunRows = 24;

/// The storage begins with each slot's number of keys. A slot is its biases, then for each head the
/// keys' panels, the values' panels and the values' center, with no gaps however few keys it has.
template <class Format>
class Slot {
 public:
  using Panel = typename Format::Panel;

  static int64_t storage_bytes(const ops::AttentionMemory& memory, int64_t slots) {
    const int64_t blocks = divide_up(memory.max_keys, kKeyBlock);
    return round_up(memory.slots * sizeof(int64_t), 64) +
           slots * (blocks * kKeyBlock * sizeof(float) +
                    memory.heads * head_bytes(memory.head_size, blocks));
  }

  Slot(const ops::AttentionMemory& memory, int64_t slot)
      : size_(memory.head_size),
        keys_(data<int64_t>(memory.storage)[slot]),
        start_(data<std::byte>(memory.storage) + storage_bytes(memory, slot)) {}

  int64_t head_size() const { return size_; }
  int64_t groups() const { return divide_up(size_, kHeadGroup); }
  int64_t value_panels() const { return divide_up(size_, kPanel); }
  int64_t key_count() const { return keys_; }
  int64_t blocks() const { return divide_up(keys_, kKeyBlock); }
  int64_t padded_keys() const { return blocks() * kKeyBlock; }
  float* biases() const { return reinterpret_cast<float*>(start_); }
  /// [padded_keys / kPanel][groups]
  Panel* keys(int64_t head) const {
    return reinterpret_cast<Panel*>(start_ + padded_keys() * sizeof(float) +
                                    head * head_bytes(size_, blocks()));
  }
  /// [value_panels][blocks]
  Panel* values(int64_t head) const { return keys(head) + padded_keys() / kPanel * groups(); }
  float* value_center(int64_t head) const {
    return reinterpret_cast<float*>(keys(head + 1)) - size_;
  }

 private:
  static int64_t head_bytes(int64_t size, int64_t blocks) {
    const int64_t panels =
        kKeyBlock / kPanel * divide_up(size, kHeadGroup) + divide_up(size, kPanel);
    return blocks * panels * sizeof(Panel) + size * sizeof(float);
  }

  int64_t size_;
  int64_t keys_;
  std::byte* start_;
};

template <class Format>
void store_slot(Context& context, const calls::StoreMemory& call) {
  const int64_t count = call.k.extent(0);
  data<int64_t>(call.memory.storage)[call.slot] = count;
  const Slot<Format> slot(call.memory, call.slot);
  prepare_biases(data<float>(call.key_bias), count, slot.biases());
  context.parallel_for(call.memory.heads, [&](int64_t head, int /*thread*/) {
    const CenteredHead keys(call.k, 0, count, head);
    float row[kLargestHead] = {};
    for (int64_t key = 0; key < slot.padded_keys(); ++key) {
      keys.read_row(key, row);
      auto* panels = slot.keys(head) + key / kPanel * slot.groups();
      for (int64_t group = 0; group < slot.groups(); ++group) {
        Format::encode_column(row + group * kHeadGroup, panels[group], key % kPanel);
      }
    }
    const CenteredHead values(call.v, 0, count, head);
    std::copy_n(values.center(), slot.head_size(), slot.value_center(head));
    const int64_t columns = slot.value_panels() * kPanel;
    float channels[kLargestHead][kKeyBlock];
    for (int64_t c = slot.head_size(); c < columns; ++c) std::ranges::fill(channels[c], 0.0F);
    for (int64_t block = 0; block < slot.blocks(); ++block) {
      values.read_channels(block, channels);
      for (int64_t c = 0; c < columns; ++c) {
        Format::encode_column(channels[c], slot.values(head)[c / kPanel * slot.blocks() + block],
                              c % kPanel);
      }
    }
  });
}

/// scores [rows][padded keys] = q . k for `rows` queries that start at `offset` in q.
template <class Format>
void score(const Slot<Format>& slot, int64_t head, const Tensor& q, int64_t offset, int64_t rows,
           float* scores) {
  typename Format::Row encoded[kRunRows * kMostHeadGroups];
  const RowTiles<Format> queries{encoded, slot.groups()};
  const Elements elements(q);
  float query[kLargestHead];
  std::fill(query + slot.head_size(), query + slot.groups() * kHeadGroup, 0.0F);
  for (int64_t row = 0; row < rows; ++row) {
    elements.copy_to(offset + row * q.stride(0), slot.head_size(), query);
    queries.encode(row, query);
  }
  multiply(queries, rows, slot.keys(head), slot.padded_keys() / kPanel, scores, slot.padded_keys());
}

struct RowRun {
  int64_t first;
  int64_t rows;
  int32_t slot;
};

template <class Format>
void attend_run(const calls::MemoryAttention& call, const RowRun& run, int64_t head,
                float* scores) {
  const Slot<Format> slot(call.memory, run.slot);
  const int64_t keys = slot.padded_keys();
  score(slot, head, call.q, run.first * call.q.stride(0) + head * call.q.stride(1), run.rows,
        scores);

  const RowTiles<Format> weights{reinterpret_cast<typename Format::Row*>(scores + kRunRows * keys),
                                 slot.blocks()};
  const Floats scale = splat(binary_scale(slot.head_size()));
  float sums[kRunRows];
  for (int64_t row = 0; row < run.rows; ++row) {
    float* x = scores + row * keys;
    for (int64_t key = 0; key < keys; key += kLanes) {
      store(fma(load(x + key), scale, load(slot.biases() + key)), x + key);
    }
    sums[row] = exponentiate_row(x, keys);
    weights.encode(row, x);
  }

  float results[kRunRows][kLargestHead];
  multiply(weights, run.rows, slot.values(head), slot.value_panels(), results[0], kLargestHead);
  for (int64_t row = 0; row < run.rows; ++row) {
    for (int64_t c = 0; c < slot.head_size(); c += kLanes) {
      store(fma(load(results[row] + c), splat(1 / sums[row]), load(slot.value_center(head) + c)),
            results[row] + c);
    }
    Elements(call.out).write((run.first + row) * call.out.stride(0) + head * call.out.stride(1),
                             slot.head_size(), results[row]);
  }
}

template <class Format>
void attend_to_memory(Context& context, const calls::MemoryAttention& call) {
  const int64_t rows = call.q.extent(0);
  const int64_t heads = call.memory.heads;
  const int64_t blocks = divide_up(call.memory.max_keys, kKeyBlock);
  const Scratch scratch = context.scratch(
      kRunRows * blocks * kKeyBlock * sizeof(float) + RowTiles<Format>::bytes(kRunRows, blocks),
      rows * sizeof(RowRun));

  auto* runs = reinterpret_cast<RowRun*>(scratch.shared);
  int64_t count = 0;
  for (int64_t row = 0; row < rows; ++row) {
    const int32_t slot = data<int32_t>(call.slots)[row * call.slots.stride(0)];
    RowRun* last = count > 0 ? runs + count - 1 : nullptr;
    if (slot < 0 || slot >= call.memory.slots || Slot<Format>(call.memory, slot).key_count() == 0) {
      for (int64_t head = 0; head < heads; ++head) {
        write_nan(call.out, row * call.out.stride(0) + head * call.out.stride(1),
                  call.memory.head_size);
      }
    } else if (last && last->slot == slot && last->first + last->rows == row &&
               last->rows < kRunRows) {
      ++last->rows;
    } else {
      runs[count++] = {row, 1, slot};
    }
  }
  const int64_t grain = std::max<int64_t>(1, count * heads / (8 * context.threads()));
  context.parallel_ranges(count * heads, grain, [&](int64_t begin, int64_t end, int thread) {
    for (int64_t task = begin; task < end; ++task) {
      attend_run<Format>(call, runs[task / heads], task % heads, scratch.of<float>(thread));
    }
  });
}

template <class Format>
void write_scores(Context& context, const calls::MemoryScores& call) {
  const Slot<Format> slot(call.memory, call.slot);
  const int64_t wanted = call.out.extent(1);
  const int64_t known = std::min(wanted, slot.key_count());
  const float scale = calls::score_scale(slot.head_size());
  const Scratch scratch = context.scratch(kRunRows * slot.padded_keys() * sizeof(float));
  context.parallel_ranges(call.q.extent(0), kRunRows, [&](int64_t begin, int64_t end, int thread) {
    auto* scores = scratch.of<float>(thread);
    score(slot, call.head, call.q, begin * call.q.stride(0), end - begin, scores);
    for (int64_t row = begin; row < end; ++row, scores += slot.padded_keys()) {
      float* out = data<float>(call.out) + row * call.out.stride(0);
      for (int64_t key = 0; key < known; ++key) {
        out[key] = scores[key] * scale + slot.biases()[key] * (1 / kLog2E);
      }
      write_nan(call.out, row * call.out.stride(0) + known, wanted - known);
    }
  });
}

}  // namespace

void run(Context& /*context*/, const calls::MakeMemory& call) {
  with_format<Int8Heads>(call.memory.precision, [&](auto format) {
    const int64_t bytes = Slot<decltype(format)>::storage_bytes(call.memory, call.memory.slots);
    call.memory.storage = Tensor::empty(call.device, {bytes}, DType::i8);
  });
  std::fill_n(data<int64_t>(call.memory.storage), call.memory.slots, 0);
}

void run(Context& context, const calls::StoreMemory& call) {
  with_format<Int8Heads>(call.memory.precision,
                         [&](auto format) { store_slot<decltype(format)>(context, call); });
}

void run(Context& context, const calls::MemoryAttention& call) {
  with_format<Int8Heads>(call.memory.precision,
                         [&](auto format) { attend_to_memory<decltype(format)>(context, call); });
}

void run(Context& context, const calls::MemoryScores& call) {
  with_format<Int8Heads>(call.memory.precision,
                         [&](auto format) { write_scores<decltype(format)>(context, call); });
}

MELISMA_KERNELS_END
