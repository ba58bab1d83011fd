#include "models/whisper/decoder.h"

#include <fmt/format.h>

#include <cstddef>

#include "core/backend.h"

namespace melisma::whisper {
namespace {

using ops::SearchRow;

/// Enough that the output projection is bound by arithmetic when many tokens are scored at once.
constexpr int64_t kMinLogitRows = 16;

DType cache_type(const Network& network) {
  return network.precision == ops::Precision::f32 ? DType::f32 : DType::f16;
}

/// The memories are most of what a GPU's step reads, and `scripts/accuracy` finds 8 bits enough.
ops::Precision memory_precision(const Network& network) {
  return network.activation_type == DType::f16 ? ops::Precision::int8 : network.precision;
}

/// A host grants memory that it lacks and kills the process that touches it, so beams that would
/// take a batch past twice its usual share are refused here, as a GPU would refuse them.
void require_room_for_beams(const Network& network, int64_t slots, int64_t sequences) {
  const BackendTraits traits = network.device.backend().traits();
  const int64_t bytes = Decoder::cache_bytes(network, slots, sequences);
  if (traits.is_host && slots > 1 && sequences > slots && bytes > 2 * traits.batch_bytes) {
    throw OutOfMemory(fmt::format("no room for {} bytes of caches for {} beams", bytes, sequences));
  }
}

/// One field of every row.
Tensor field(const Tensor& rows, size_t offset) {
  return rows.select(1, static_cast<int64_t>(offset / sizeof(int32_t)));
}

}  // namespace

Decoder::Decoder(const Network& network, int64_t slots, int64_t sequences)
    : network_(network),
      activations_(
          network.make_activations(std::max<int64_t>(sequences, network.shape.text_positions),
                                   network.shape.decoder_hidden)) {
  require_room_for_beams(network, slots, sequences);
  const Device& device = network.device;
  const ModelShape& shape = network.shape;
  rows_ = Tensor::empty(device, {max_rows(), ops::kSearchRowWords}, DType::i32);
  logits_ = Tensor::empty(device, {std::max(sequences, kMinLogitRows), shape.vocabulary});
  ancestry_ = Tensor::empty(device, {sequences, shape.text_positions}, DType::i32);
  alignment_queries_ =
      Tensor::empty(device, {std::ssize(network.alignment_heads), ancestry_.count(), kHeadSize},
                    cache_type(network));
  for (int layer = 0; layer < shape.decoder_layers; ++layer) {
    caches_.push_back(
        Tensor::empty(device, {sequences, shape.text_positions, 2, network.heads(), kHeadSize},
                      cache_type(network)));
    memories_.push_back(ops::make_memory(device, slots, network.heads(), shape.audio_positions,
                                         memory_precision(network)));
    // Few texts are half as long as they may be, and shortcuts leave a window half of its keys.
    caches_.back().buffer().expect_sparse_use();
    memories_.back().storage.buffer().expect_sparse_use();
  }
}

int64_t Decoder::cache_bytes(const Network& network, int64_t slots, int64_t sequences) {
  const ModelShape& shape = network.shape;
  const auto cached = static_cast<int64_t>(size_of(cache_type(network)));
  const int64_t remembered = memory_precision(network) == ops::Precision::int8 ? 1 : cached;
  return int64_t{2} * shape.decoder_layers * shape.width *
         (slots * shape.audio_positions * remembered + sequences * shape.text_positions * cached);
}

SearchRow Decoder::row_for(int32_t token, int64_t position, int32_t sequence, int64_t slot) const {
  return {.sequence = sequence,
          .slot = static_cast<int32_t>(slot),
          .token = token,
          .position = static_cast<int32_t>(position),
          .cell = static_cast<int32_t>(sequence * ancestry_.extent(1) + position)};
}

void Decoder::share_start(int32_t sequence, int32_t source, int64_t length) {
  std::vector<int32_t> ancestors(length, source);
  ancestors.resize(ancestry_.extent(1), sequence);
  ancestry_.select(0, sequence).upload(std::as_bytes(std::span(ancestors)));
}

Tensor Decoder::upload(std::vector<SearchRow> rows, int64_t least) {
  rows.resize(std::max<int64_t>(std::ssize(rows), least),
              {.sequence = -1, .slot = -1, .cell = -1, .ended = 1});
  Tensor table = rows_.slice(0, 0, std::ssize(rows));
  table.upload(std::as_bytes(std::span(rows)));
  return table;
}

Tensor Decoder::forward(const Tensor& rows) {
  const Tensor positions = field(rows, offsetof(SearchRow, position));
  const Tensor sequences = field(rows, offsetof(SearchRow, sequence));
  const Tensor slots = field(rows, offsetof(SearchRow, slot));
  const Tensor cells = field(rows, offsetof(SearchRow, cell));
  const nn::Activations x = activations_.first(rows.extent(0));
  const Tensor attended = by_head(x.narrow);

  ops::embedding(network_.token_embedding, field(rows, offsetof(SearchRow, token)), x.stream);
  ops::embedding(network_.text_positions, positions, x.narrow);
  ops::add(x.stream, x.narrow, x.stream);

  const std::vector<AlignmentHead>& aligned = network_.alignment_heads;
  int64_t next_aligned = 0;
  for (int layer = 0; layer < network_.shape.decoder_layers; ++layer) {
    const auto& [self, cross, mlp] = network_.decoder_blocks[layer];
    const Tensor qkv =
        by_head(x.project(self.norm, self.query_key_value).split(1, network_.shape.width));
    ops::cached_attention(qkv, sequences, positions, ancestry_, caches_[layer], attended);
    self.out.add_to(x.narrow, x.stream);

    const Tensor queries = by_head(x.project(cross.norm, cross.query));
    for (; next_aligned < std::ssize(aligned) && aligned[next_aligned].layer == layer;
         ++next_aligned) {
      ops::scatter_rows(queries.select(1, aligned[next_aligned].head), cells,
                        alignment_queries_.select(0, next_aligned));
    }
    ops::memory_attention(queries, memories_[layer], slots, attended);
    cross.out.add_to(x.narrow, x.stream);

    x.add(mlp);
  }
  network_.decoder_norm.apply(x.stream, x.stream);
  return x.stream;
}

Tensor Decoder::logits(const Tensor& hidden) {
  Tensor out = logits_.slice(0, 0, hidden.extent(0));
  ops::linear(hidden, network_.token_embedding, out);
  return out;
}

void Decoder::alignment_scores(size_t index, const Tensor& cells, int64_t slot, const Tensor& out) {
  const AlignmentHead& head = network_.alignment_heads[index];
  const Tensor queries = activations_.wide({cells.extent(0), kHeadSize});
  ops::embedding(alignment_queries_.select(0, static_cast<int64_t>(index)), cells, queries);
  ops::memory_scores(queries, memories_[head.layer], slot, head.head, out);
}

}  // namespace melisma::whisper
