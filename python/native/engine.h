// What the parts of the module that transcribe share.
#pragma once

#include <nanobind/ndarray.h>

#include <span>
#include <vector>

#include "job.h"
#include "melisma/transcriber.h"

namespace melisma::python {

using Samples = nb::ndarray<const float, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

/// melisma.Options.
struct Options {
  AudioOptions audio;
  TranscribeOptions transcribe;
};

/// An unknown name or a value of the wrong type is a TypeError.
Options options_from(const nb::dict& given);

nb::object to_python(const Segment& segment);
nb::object to_python(const Transcript& transcript);

/// A model and the scheduler that its calls share.
class Engine {
 public:
  Engine(const Model& model, int batch_size, SpeakerSource speakers)
      : model_(model),
        speakers_(std::move(speakers)),
        transcriber_(new Transcriber(model, batch_size, speakers_),
                     [owner = owner_](Transcriber* made) {
                       if (getpid() == owner)
                         delete made;  // A forked child has no threads of it to join.
                     }) {}

  const Model& model() const { return model_; }
  Engine with_batch_size(int batch_size) const { return {model_, batch_size, speakers_}; }

  const std::shared_ptr<Transcriber>& transcriber() const {
    if (getpid() == owner_) return transcriber_;
    throw std::runtime_error(
        "a model cannot be used after fork: load it in the child, or start that with 'spawn'");
  }

 private:
  Model model_;
  SpeakerSource speakers_;
  pid_t owner_ = getpid();
  std::shared_ptr<Transcriber> transcriber_;
};

/// A NumPy array that owns the samples.
nb::object to_array(std::vector<float> samples);

/// Reads one track to its end, for a list of blocks: tuples of a channel or None, a start, and an
/// array.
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
