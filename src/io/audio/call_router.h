#pragma once

#include <optional>

#include "io/audio/backlog.h"
#include "io/audio/leak_gate.h"

namespace melisma::io {

/// Gives stereo as one mix, except where each channel has a voice of its own. It splits in a pause
/// before the second voice, and mixes again only if the channels come to share their sound.
class CallRouter final : public Router {
 public:
  int look_ahead() const override { return hops_in(28); }
  void step(Backlog& backlog, std::deque<AudioBlock>& blocks) override;

 private:
  void step_mixed(Backlog& backlog, std::deque<AudioBlock>& blocks);
  void step_split(Backlog& backlog, std::deque<AudioBlock>& blocks);
  void give_split(Backlog& backlog, int end, std::deque<AudioBlock>& blocks);

  std::optional<LeakGate> gate_;  ///< There while the channels are split.
};

}  // namespace melisma::io
