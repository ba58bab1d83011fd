#pragma once

#include <optional>

#include "io/audio/backlog.h"
#include "io/audio/echo_canceller.h"
#include "io/audio/leak_gate.h"

namespace melisma::io {

/// Gives stereo as one mix, except where one channel has a voice of its own, and the other has
/// another voice or music. It splits in a pause before the second of them starts, and mixes again
/// only if the channels come to share their sound.
class CallRouter final : public Router {
 public:
  int look_ahead() const override { return hops_in(28); }
  void step(Backlog& backlog, std::deque<AudioBlock>& blocks) override;

 private:
  struct Call {
    EchoCanceller canceller;
    LeakGate gate;
  };

  /// Starts a call if the backlog has one, and returns the hop at which to split.
  std::optional<int> find_call(const Backlog& backlog);
  void step_split(Backlog& backlog, std::deque<AudioBlock>& blocks);

  std::optional<Call> call_;  ///< There while the channels are split.
  /// In given hops: until then the last search of the samples, for a call or for echoes, holds.
  int64_t next_search_ = 0;
};

}  // namespace melisma::io
