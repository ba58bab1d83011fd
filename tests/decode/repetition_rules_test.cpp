#include "models/whisper/repetition_rules.h"

#include <algorithm>
#include <cmath>

#include "property.h"

namespace melisma {
namespace {

using namespace whisper;

constexpr int32_t kTokens = 5;  // So few that n-grams repeat.
constexpr int kMaxTokens = 12;
constexpr int kMaxRows = 4;

using Tokens = std::vector<int32_t>;

int any_below(int limit) { return *rc::gen::resize(100, rc::gen::inRange(0, limit)); }

/// The rules as they are stated, for one token.
float expected_logit(float logit, int32_t token, const Tokens& history,
                     const TranscribeOptions& options) {
  const int size = options.no_repeat_ngram_size;
  Tokens extended = history;
  extended.push_back(token);
  if (size > 0 && size <= std::ssize(extended) &&
      !std::ranges::search(history, std::span(extended).last(size)).empty()) {
    return -INFINITY;
  }
  if (std::ranges::count(history, token) == 0) return logit;
  const auto penalty = static_cast<float>(options.repetition_penalty);
  return logit < 0 ? logit * penalty : logit / penalty;
}

void check_any_step(const Device& device, RepetitionRules& rules) {
  const int rows = 1 + any_below(kMaxRows);
  std::vector<float> given;
  std::vector<float> expected;
  rules.clear();
  for (int row = 0; row < rows; ++row) {
    // Powers of two, by which a product and a quotient round alike.
    const TranscribeOptions options = {.repetition_penalty = std::ldexp(0.5, any_below(4)),
                                       .no_repeat_ngram_size = any_below(5)};
    Tokens history(any_below(kMaxTokens + 1));
    for (int32_t& token : history) token = any_below(kTokens);
    const int prefix = any_below(static_cast<int>(history.size()) + 1);
    rules.add_row(options, std::span(history).first(prefix), std::span(history).subspan(prefix));
    for (int32_t token = 0; token < kTokens; ++token) {
      given.push_back(static_cast<float>(any_below(200) - 100) / 7);
      expected.push_back(expected_logit(given.back(), token, history, options));
    }
  }
  const Tensor logits = Tensor::from(device, {rows, kTokens}, given);
  rules.upload();
  rules.apply(logits);
  RC_ASSERT(logits.to_floats() == expected);
}

TEST(RepetitionRules, ChangeEachRowAsThePlainStatementDoes) {
  const Device device = Device::open("cpu", {.threads = 1});
  RepetitionRules rules(device, kMaxRows, kMaxTokens, kTokens);
  check_property([&] { check_any_step(device, rules); });
}

}  // namespace
}  // namespace melisma
