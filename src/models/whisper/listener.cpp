#include "models/whisper/listener.h"

#include "models/whisper/encoder.h"

namespace melisma::whisper {

Listener::Listener(const Network& network, int64_t windows, int64_t stretches)
    : network_(network),
      activations_(network.make_activations(windows + stretches, network.shape.decoder_hidden)),
      indices_(Tensor::empty(network.device, {windows + stretches, 2}, DType::i32)) {
  for (int layer = 0; layer < network.shape.decoder_layers; ++layer) {
    stretch_memories_.push_back(ops::make_memory(network.device, stretches, network.heads(),
                                                 Encoder::kStretchKeys, network.precision));
  }
}

Tensor Listener::listen(std::span<const ops::AttentionMemory> memories,
                        std::span<const int32_t> slots, int64_t stretches) {
  const int64_t windows = std::ssize(slots);
  const int64_t rows = windows + stretches;
  std::vector<int32_t> indices;
  for (int64_t row = 0; row < rows; ++row) {
    indices.push_back(network_.tokenizer.special().start);
    indices.push_back(row < windows ? slots[row] : static_cast<int32_t>(row - windows));
  }
  const Tensor table = indices_.slice(0, 0, rows);
  table.upload(std::as_bytes(std::span(indices)));

  const nn::Activations x = activations_.first(rows);
  ops::embedding(network_.token_embedding, table.select(1, 0), x.stream);
  ops::add(x.stream, network_.text_positions.select(0, 0), x.stream);
  for (int layer = 0; layer < network_.shape.decoder_layers; ++layer) {
    const auto& [self, cross, mlp] = network_.decoder_blocks[layer];
    // A first token attends only to itself, which gives its own value.
    const Tensor qkv = x.project(self.norm, self.query_key_value).split(1, network_.shape.width);
    self.out.add_to(qkv.select(1, 2), x.stream);

    const Tensor queries = by_head(x.project(cross.norm, cross.query));
    const auto attend = [&](const ops::AttentionMemory& memory, int64_t begin, int64_t end) {
      if (begin == end) return;
      ops::memory_attention(queries.slice(0, begin, end), memory,
                            table.select(1, 1).slice(0, begin, end),
                            by_head(x.narrow).slice(0, begin, end));
    };
    attend(memories[layer], 0, windows);
    attend(stretch_memories_[layer], windows, rows);
    cross.out.add_to(x.narrow, x.stream);
    x.add(mlp);
  }
  network_.decoder_norm.apply(x.stream, x.stream);
  return x.stream;
}

}  // namespace melisma::whisper
