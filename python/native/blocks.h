// Audio that Python holds as blocks: tuples of a channel or None, a start, and an array.
#pragma once

#include <nanobind/ndarray.h>

#include <span>
#include <vector>

#include "job.h"
#include "melisma/audio.h"

namespace melisma::python {

using Samples = nb::ndarray<const float, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

/// A NumPy array that owns the samples.
nb::object to_array(std::vector<float> samples);

/// Reads one track to its end, for a list of blocks.
Deferred read_blocks(Fidelity fidelity, Channel& channel, AudioSource& audio);

/// Plays blocks back. Once made it needs no GIL, but they must outlive it.
class HeldBlocks final : public AudioSource {
 public:
  explicit HeldBlocks(const nb::tuple& blocks);

  size_t read(std::span<float> samples) override;
  bool read_block(AudioBlock& block, Fidelity fidelity) override;

 private:
  struct Piece {
    std::optional<int> channel;
    int64_t start = 0;
    std::span<const float> samples;

    int64_t end() const { return start + std::ssize(samples); }
  };

  std::vector<Piece> pieces_;
  int64_t length_ = 0;
  size_t next_ = 0;       // The first piece that has not been read whole.
  int64_t position_ = 0;  // Of `read`.
};

}  // namespace melisma::python
