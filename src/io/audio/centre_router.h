#pragma once

#include "io/audio/backlog.h"
#include "io/audio/voice_flags.h"

namespace melisma::io {

/// Gives a film's centre channel around its dialogue, and the mix of all channels elsewhere, since
/// speech may be in those. The lanes are the centre and the rest.
class CentreRouter final : public Router {
 public:
  /// Where the layout is a guess, the rest may be other microphones, and any speech there counts.
  explicit CentreRouter(bool is_guessed) : is_guessed_(is_guessed) {}

  int look_ahead() const override { return hops_in(16); }
  void step(Backlog& backlog, std::deque<AudioBlock>& blocks) override;

 private:
  struct Speech {
    Flags centre;
    Flags rest;
  };

  Speech find_speakers(const Backlog& backlog);
  Flags choose_centre(const Backlog& backlog, const Speech& speech) const;

  bool is_guessed_;
  VoiceFlags centre_voice_{0};
  VoiceFlags rest_voice_{1};
  /// From the centre's last speech to the backlog's first hop.
  int hops_since_dialogue_ = hops_in(60);
};

}  // namespace melisma::io
