// Audio that Python holds as blocks.
#include <nanobind/stl/optional.h>

#include "engine.h"

namespace melisma::python {
namespace {

constexpr size_t kPieceSamples = 3 * kSampleRate;

}  // namespace

nb::object to_array(std::vector<float> samples) {
  using Vector = std::vector<float>;
  auto* held = new Vector(std::move(samples));
  const nb::capsule owner(held, [](void* own) noexcept { delete static_cast<Vector*>(own); });
  return nb::cast(nb::ndarray<nb::numpy, float>(held->data(), {held->size()}, owner));
}

Deferred read_blocks(Fidelity fidelity, Channel& channel, AudioSource& audio) {
  std::vector<AudioBlock> blocks;
  for (AudioBlock block; !channel.cancelled && audio.read_block(block, fidelity);) {
    blocks.push_back(block);  // A copy, which has no spare capacity.
  }
  return [blocks = std::move(blocks)]() mutable -> nb::object {
    nb::list list;
    for (AudioBlock& block : blocks) {
      list.append(
          nb::make_tuple(block.origin.channel, block.start, to_array(std::move(block.samples))));
    }
    return list;
  };
}

HeldBlocks::HeldBlocks(const nb::tuple& blocks) {
  for (const nb::handle block : blocks) {
    const auto channel = nb::cast<std::optional<int>>(block[0]);
    auto start = nb::cast<int64_t>(block[1]);
    const auto array = nb::cast<Samples>(block[2], /*convert=*/false);
    std::span rest(array.data(), array.size());
    do {  // An empty block marks the end of the audio.
      const size_t count = std::min(rest.size(), kPieceSamples);
      start = pieces_.emplace_back(Piece{channel, start, rest.first(count)}).end();
      rest = rest.subspan(count);
    } while (!rest.empty());
    length_ = std::max(length_, start);
  }
  std::ranges::stable_sort(pieces_, {}, &Piece::start);
}

size_t HeldBlocks::read(std::span<float> samples) {
  const int64_t begin = position_;
  position_ = std::min<int64_t>(begin + std::ssize(samples), length_);
  std::ranges::fill(samples, 0.0F);
  for (const Piece& piece : std::span(pieces_).subspan(next_)) {
    if (piece.start >= position_) break;
    for (int64_t at = std::max(begin, piece.start); at < std::min(position_, piece.end()); ++at) {
      samples[at - begin] += piece.samples[at - piece.start];
    }
  }
  while (next_ < pieces_.size() && pieces_[next_].end() <= position_) ++next_;
  return position_ - begin;
}

bool HeldBlocks::read_block(AudioBlock& block, Fidelity /*fidelity*/) {
  if (next_ == pieces_.size()) return false;
  const Piece& piece = pieces_[next_++];
  block.origin = {.channel = piece.channel};
  block.start = piece.start;
  block.samples.assign(piece.samples.begin(), piece.samples.end());
  return true;
}

}  // namespace melisma::python
