#include "pipeline/speaker_models.h"

#include <thread>

#include "core/fail.h"
#include "pipeline/stream_context.h"

namespace melisma {

const SpeakerNetworks& SpeakerModels::networks(const std::atomic<bool>* cancel) {
  if (!source_) {
    fail(ErrorKind::invalid_argument,
         "diarize: make the Transcriber with a source of the networks, such as speaker_source()");
  }
  std::unique_lock lock(loading_, std::defer_lock);
  while (!lock.try_lock()) {  // Another stream's download may take long.
    throw_if_set(cancel);
    std::this_thread::sleep_for(kPollTime);
  }
  if (!networks_) networks_.emplace(source_(cancel), device_, precision_);
  return *networks_;
}

}  // namespace melisma
