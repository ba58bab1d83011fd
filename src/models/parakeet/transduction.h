#pragma once

#include <optional>

#include "models/batch.h"
#include "models/parakeet/decoder.h"
#include "models/parakeet/hotwords.h"

namespace melisma::parakeet {

/// One attempt at a window: the host's record of its search.
class Transduction {
 public:
  /// Starts the search in the job's slot.
  Transduction(const Network& network, Decoder& decoder, const WindowJob& job);

  /// Takes in a step of the decoder's last round, and says whether the attempt is over. Throws
  /// Error (model) if its logits were not finite.
  bool follow(int64_t step);
  /// Fills in the hypothesis and the alignment.
  void conclude(WindowResult& result) &&;

 private:
  const Network& network_;
  Decoder& decoder_;
  int64_t slot_;
  int64_t frames_;
  size_t max_tokens_;
  std::optional<Hotwords> hotwords_;
  Hypothesis hypothesis_;
  std::vector<FrameRange> spans_;  // Of each token.
};

/// The tokens that are text, as the pipeline makes words of them: the first opens a word, and a
/// mark has the time of the token before it, since the model writes one only once the pause is
/// over.
Alignment align(const Pieces& pieces, const Hypothesis& hypothesis,
                std::span<const FrameRange> spans);

}  // namespace melisma::parakeet
