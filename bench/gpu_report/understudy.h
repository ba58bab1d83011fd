// A model with random weights that is made to take a real transcription's course. A real model, the
// teacher, hears the audio first. Then the understudy encodes the same windows and writes as many
// tokens for each, and the pipeline is handed the teacher's results in place of its own.
#pragma once

#include "melisma/transcriber.h"
#include "random_models.h"

namespace melisma::report {

struct Performance {
  double seconds = 0;
  TranscriberStats stats;
  int batch_size = 0;
};

class Understudy {
 public:
  using Open = std::function<std::unique_ptr<AudioSource>(size_t)>;

  /// The teacher transcribes the recordings here. For a Whisper it must be a multilingual one.
  Understudy(std::shared_ptr<const Recogniser> random, const Model& teacher, size_t recordings,
             Open open, bool detects_voice = true);
  ~Understudy();

  /// Transcribes them all with a new Transcriber, as many at once as the command would. Throws
  /// unless that gives the teacher's texts.
  Performance play();

 private:
  class Player;

  Performance transcribe(std::vector<std::string>& texts) const;

  std::shared_ptr<Player> player_;
  Open open_;
  bool detects_voice_;
  std::vector<std::string> texts_;
};

}  // namespace melisma::report
