#pragma once

#include <mutex>

#include "models/speaker_networks.h"

namespace melisma {

/// The speaker networks of one Transcriber, which are fetched and loaded on first use.
class SpeakerModels {
 public:
  SpeakerModels(SpeakerSource source, Device device, ops::Precision precision)
      : source_(std::move(source)), device_(std::move(device)), precision_(precision) {}

  /// After a failure, the next call tries again. `cancel` may be null.
  const SpeakerNetworks& networks(const std::atomic<bool>* cancel);

  /// Held for a batch of windows, so that many streams need no more room for them than one.
  std::mutex busy;

 private:
  SpeakerSource source_;
  Device device_;
  ops::Precision precision_;
  std::mutex loading_;
  std::optional<SpeakerNetworks> networks_;
};

}  // namespace melisma
