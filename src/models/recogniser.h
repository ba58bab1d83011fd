// The seam between the pipeline and a model. Each family of models (family.h) implements it.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "models/batch.h"
#include "nn/packed_cache.h"
#include "text/vocabulary.h"

namespace melisma {

namespace bench {
class StageTable;
}

/// What a model takes in place of audio, which arrives in pieces. The results are
/// f32 [frames, any], with a row for every whole frame, and the pipeline may cut and join them.
class Features {
 public:
  virtual ~Features() = default;

  virtual void push(std::span<const float> samples) = 0;
  /// For attempts with levels, which the encoder applies.
  virtual Tensor finish_excerpt() = 0;
  /// For attempts without: `gain` decibels louder, and followed by silence up to `min_frames`.
  virtual Tensor finish_recording(int64_t /*min_frames*/, float /*gain*/) {
    return finish_excerpt();
  }
};

/// Turns the windows of one recording into segments in sequential mode, where the text of each
/// says where the next begins. Times and frames count from the recording's start.
class SequentialReader {
 public:
  struct Step {
    std::vector<Segment> segments;
    int64_t next_frame = 0;
  };

  virtual ~SequentialReader() = default;
  virtual Step read(const WindowResult& result, const FrameRange& window) = 0;
};

/// A speech model, loaded on a device. Immutable, so any number of threads may use it.
class Recogniser {
 public:
  /// What it is loaded from, and to.
  struct Source {
    std::filesystem::path path;
    Device device;
    ops::Precision precision;
    nn::PackedCache* cache = nullptr;  ///< For nn::Loader, and only while it loads.
  };

  explicit Recogniser(Source source) : source_(std::move(source)) { source_.cache = nullptr; }
  virtual ~Recogniser() = default;

  const Source& source() const { return source_; }
  virtual const Abilities& abilities() const = 0;
  virtual const Vocabulary& vocabulary() const = 0;
  virtual std::unique_ptr<Features> make_features() const = 0;

  /// The device memory that one more slot, with a sequence for each of its hypotheses, adds to a
  /// batch.
  virtual int64_t bytes_per_window(int hypotheses) const = 0;
  /// The windows in a batch beyond which a GPU gains little.
  virtual int saturating_windows() const { return 128; }
  /// Throws OutOfMemory if the device has no room for it.
  virtual std::unique_ptr<Batch> make_batch(const BatchSize& size, Tally& tally) const = 0;

  /// Sees each request before it is scheduled, on the thread that makes it.
  virtual void prepare(WindowRequest& /*request*/) const {}

  /// For a recording of so many frames, if Abilities::reads_sequentially. `options` outlive it.
  virtual std::unique_ptr<SequentialReader> make_sequential_reader(
      const TranscribeOptions& /*options*/, int64_t /*frames*/) const {
    return nullptr;
  }

  /// For `melisma bench`: adds a line for each of its own stages.
  virtual void time_stages(bench::StageTable& /*table*/) const {}

 private:
  Source source_;
};

}  // namespace melisma
