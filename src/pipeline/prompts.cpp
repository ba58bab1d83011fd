#include "pipeline/prompts.h"

#include <fmt/format.h>

#include "melisma/text.h"
#include "text/letters.h"

namespace melisma {
namespace {

void keep_last(size_t count, std::vector<int32_t>& tokens) {
  if (tokens.size() > count)
    tokens.erase(tokens.begin(), tokens.end() - static_cast<ptrdiff_t>(count));
}

}  // namespace

Prompts::Prompts(const TranscribeOptions& options, const Abilities& abilities,
                 const Vocabulary& vocabulary, const WarningHandler& warn)
    : longest_(std::max(abilities.prompt_tokens, abilities.hotword_tokens)) {
  const auto encode = [&](std::string_view name, std::string_view text, size_t limit) {
    if (strip(text).empty()) return std::vector<int32_t>();
    std::vector<int32_t> tokens = vocabulary.encode(fmt::format(" {}", strip(text)));
    if (warn && letters_of(vocabulary.decode(tokens)) != letters_of(text))
      warn(fmt::format("{}: letters that this model cannot write are left out", name));
    if (tokens.size() > limit && warn) {
      warn(fmt::format("{}: only the last {} of {} tokens are used", name, limit, tokens.size()));
    }
    keep_last(limit, tokens);
    return tokens;
  };
  constant_ = encode("hotwords", options.hotwords,
                     options.initial_prompt.empty() ? longest_ : longest_ / 2);
  history_ = encode("initial prompt", options.initial_prompt, longest_ - constant_.size());
  if (options.carry_initial_prompt) {
    constant_.insert(constant_.end(), history_.begin(), history_.end());
    history_.clear();
  }
  initial_ = history_;
  prefix_ = encode("prefix", options.prefix, abilities.prefix_tokens);
}

std::vector<int32_t> Prompts::prompt() const {
  std::vector<int32_t> tokens = constant_;
  tokens.insert(tokens.end(), history_.begin(), history_.end());
  return tokens;
}

void Prompts::remember(std::span<const int32_t> tokens) {
  history_.insert(history_.end(), tokens.begin(), tokens.end());
  keep_last(longest_ - constant_.size(), history_);
}

}  // namespace melisma
