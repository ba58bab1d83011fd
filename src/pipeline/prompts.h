#pragma once

#include <span>
#include <utility>
#include <vector>

#include "models/abilities.h"
#include "text/vocabulary.h"

namespace melisma {

/// The text that each window of a transcription is given before its own.
class Prompts {
 public:
  /// Text that is too long is trimmed, with a warning.
  Prompts(const TranscribeOptions& options, const Abilities& abilities,
          const Vocabulary& vocabulary, const WarningHandler& warn);

  /// For the next window: what every window gets, then as much of the latest history as fits.
  std::vector<int32_t> prompt() const;
  /// For the first window; later calls give nothing.
  std::vector<int32_t> take_prefix() { return std::exchange(prefix_, {}); }

  void remember(std::span<const int32_t> tokens);
  void forget() { history_.clear(); }
  /// Back to the initial prompt, for another voice.
  void restart() { history_ = initial_; }

 private:
  size_t longest_;  // Tokens.
  std::vector<int32_t> constant_;
  std::vector<int32_t> initial_;
  std::vector<int32_t> history_;
  std::vector<int32_t> prefix_;
};

}  // namespace melisma
