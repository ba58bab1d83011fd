#include "models/whisper/repetition_rules.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace melisma::whisper {
namespace {

/// The operators that take indices pass over this one.
constexpr int32_t kNoIndex = -1;

/// Makes the indices from `first` on distinct, and fills them up to `count`.
void end_row(std::vector<int32_t>& indices, int64_t first, int64_t count) {
  std::sort(indices.begin() + first, indices.end());
  indices.erase(std::unique(indices.begin() + first, indices.end()), indices.end());
  indices.resize(first + count, kNoIndex);
}

template <class T>
void send(const std::vector<T>& values, const Tensor& to) {
  to.reshape({to.count()}).slice(0, 0, std::ssize(values)).upload(std::as_bytes(std::span(values)));
}

}  // namespace

RepetitionRules::RepetitionRules(const Device& device, int64_t rows, int64_t max_tokens,
                                 int64_t vocabulary)
    : max_tokens_(max_tokens),
      vocabulary_(vocabulary),
      penalised_(Tensor::empty(device, {rows * max_tokens}, DType::i32)),
      banned_(Tensor::empty(device, {rows * max_tokens}, DType::i32)),
      factors_(Tensor::empty(device, {rows, 2, 1})),
      signs_(ops::pack(Tensor::from(device, {2, 1}, std::array{1.0F, -1.0F}), ops::Precision::f32)),
      values_(Tensor::empty(device, {rows * max_tokens, 1})),
      parts_(Tensor::empty(device, {rows * max_tokens, 2})) {}

bool RepetitionRules::asked_by(const TranscribeOptions& options) {
  return options.repetition_penalty != 1 || options.no_repeat_ngram_size > 0;
}

void RepetitionRules::clear() {
  host_penalised_.clear();
  host_banned_.clear();
  host_factors_.clear();
}

void RepetitionRules::add_row(const TranscribeOptions& options, std::span<const int32_t> prefix,
                              std::span<const int32_t> chosen) {
  const int64_t row = std::ssize(host_penalised_) / max_tokens_;
  const auto origin = static_cast<int32_t>(row * vocabulary_);
  history_.assign(prefix.begin(), prefix.end());
  history_.insert(history_.end(), chosen.begin(), chosen.end());

  const auto penalty = static_cast<float>(options.repetition_penalty);
  host_factors_.insert(host_factors_.end(), {1 / penalty, -penalty});
  if (penalty != 1) {
    for (const int32_t token : history_) host_penalised_.push_back(origin + token);
  }
  end_row(host_penalised_, row * max_tokens_, max_tokens_);

  // Wherever the last n - 1 tokens came before, what followed them would repeat an n-gram.
  const int64_t context = options.no_repeat_ngram_size - 1;
  for (int64_t at = context; context >= 0 && at < std::ssize(history_); ++at) {
    if (std::equal(history_.end() - context, history_.end(), history_.begin() + at - context))
      host_banned_.push_back(origin + history_[at]);
  }
  end_row(host_banned_, row * max_tokens_, max_tokens_);
}

void RepetitionRules::upload() const {
  send(host_penalised_, penalised_);
  send(host_banned_, banned_);
  send(host_factors_, factors_);
}

void RepetitionRules::apply(const Tensor& logits) const {
  const int64_t rows = logits.extent(0);
  const auto used = [&](const Tensor& all) { return all.slice(0, 0, rows * max_tokens_); };
  const Tensor column = logits.reshape({logits.count(), 1});
  const Tensor values = used(values_);

  // A positive logit is divided by the penalty, and a negative one is multiplied by it.
  ops::embedding(column, used(penalised_), values);
  ops::linear(values, signs_, used(parts_), {.activation = ops::Activation::relu});
  ops::matmul(used(parts_).split(0, max_tokens_), factors_.slice(0, 0, rows),
              values.split(0, max_tokens_));
  ops::scatter_rows(values, used(penalised_), column);

  ops::fill(-INFINITY, values);
  ops::scatter_rows(values, used(banned_), column);
}

}  // namespace melisma::whisper
