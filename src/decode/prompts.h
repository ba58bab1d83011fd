#pragma once

#include <span>
#include <utility>
#include <vector>

#include "decode/settings.h"

namespace melisma {

/// The text that each window of a transcription is given before its own.
class Prompts {
 public:
  /// Tokens. It leaves room for 20 after the longest prompt.
  static constexpr size_t kMaxPrefix = 200;

  /// Text that is too long is trimmed, with a warning.
  Prompts(const DecodeSettings& settings, const Tokenizer& tokenizer, const WarningHandler& warn);

  /// For the next window: what every window gets, then as much of the latest history as fits.
  std::vector<int32_t> prompt() const;
  /// For the first window; later calls give nothing.
  std::vector<int32_t> take_prefix() { return std::exchange(prefix_, {}); }

  void remember(std::span<const int32_t> tokens);
  void forget() { history_.clear(); }
  /// Back to the initial prompt, for another voice.
  void restart() { history_ = initial_; }

 private:
  std::vector<int32_t> constant_;
  std::vector<int32_t> initial_;
  std::vector<int32_t> history_;
  std::vector<int32_t> prefix_;
};

}  // namespace melisma
