// What the opaque handles of the C API hold.
#pragma once

#include <atomic>
#include <deque>
#include <vector>

#include "melisma/melisma.h"
#include "melisma/options.h"

namespace melisma::capi {

template <class Argument>
struct Callback {
  void (*function)(Argument, void* context) = nullptr;
  void* context = nullptr;

  void operator()(Argument argument) const {
    if (function != nullptr) function(argument, context);
  }
};

/// A segment as C sees it. It points into itself, and into the Segment, which must outlive it.
class SegmentView {
 public:
  explicit SegmentView(const Segment& segment);
  SegmentView(const SegmentView&) = delete;
  SegmentView& operator=(const SegmentView&) = delete;

  const melisma_segment* get() const { return &segment_; }

 private:
  std::vector<melisma_word> words_;
  std::vector<const melisma_word*> word_pointers_;
  melisma_segment segment_;
};

/// The caller's options, or the defaults for null.
const melisma_options& or_defaults(const melisma_options* options);

/// The options of transcribing, with the voices' files read.
TranscribeOptions with_voices(const melisma_options& options);

/// Throws if they choose a track or channels, which samples do not have.
void require_options_for_samples(const melisma_options& options);

}  // namespace melisma::capi

struct melisma_cancel {
  static_assert(std::atomic<bool>::is_always_lock_free, "a signal handler may set it");
  std::atomic<bool> requested = false;
};

struct melisma_options {
  melisma::LoadOptions load;
  melisma::AudioOptions audio;
  melisma::TranscribeOptions transcribe;
  melisma::WriterOptions writer;

  const std::atomic<bool>* cancel = nullptr;
  melisma::capi::Callback<const melisma_segment*> on_segment;
  melisma::capi::Callback<double> on_progress;
  melisma::capi::Callback<const char*> on_warning;
};

struct melisma_model {
  melisma::Transcriber transcriber;
};

struct melisma_script {
  std::shared_ptr<const melisma::Script> value;
};

struct melisma_transcript {
  explicit melisma_transcript(melisma::Transcript transcript);

  melisma::Transcript value;
  std::deque<melisma::capi::SegmentView> segments;  ///< A deque never moves its elements.
};
