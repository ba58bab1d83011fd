#include "models/parakeet/transduction.h"

#include <cmath>

#include "core/fail.h"
#include "melisma/text.h"
#include "models/parakeet/encoder.h"
#include "text/letters.h"

namespace melisma::parakeet {
namespace {

bool is_mark(std::string_view text) {
  return !text.empty() && leading_punctuation(text) == text.size();
}

}  // namespace

Transduction::Transduction(const Network& network, Decoder& decoder, const WindowJob& job)
    : network_(network),
      decoder_(decoder),
      slot_(job.slot),
      frames_(job.request.features.extent(0)),
      max_tokens_(
          std::min(job.request.attempt.max_tokens, job.settings().options.max_window_tokens)) {
  decoder.start(slot_, positions_of(frames_));
  if (job.request.attempt.prompt.empty()) return;
  hotwords_.emplace(network.pieces, network.pieces.decode(job.request.attempt.prompt));
  decoder.set_bonuses(slot_, hotwords_->bonuses());
}

bool Transduction::follow(int64_t step) {
  const ops::TransducerRow search = decoder_.search(slot_, step);
  if (std::isnan(search.logprob))
    fail(ErrorKind::model, "model {}: its logits are not finite: the weights are damaged",
         network_.source);
  const bool is_over = search.position >= search.end;
  if (search.emitted == 0) return is_over;

  hypothesis_.tokens.push_back(search.token);
  hypothesis_.logprobs.push_back(search.logprob);
  hypothesis_.score += search.logprob;
  const int64_t first = search.position - search.duration;
  spans_.push_back(FrameRange{first * kFramesPerPosition,
                              (first + std::max(search.duration, 1)) * kFramesPerPosition}
                       .within({0, frames_}));
  if (is_over) return true;
  if (hypothesis_.tokens.size() >= max_tokens_) {
    hypothesis_.ending = Hypothesis::Ending::token_limit;
    return true;
  }
  if (hotwords_) {
    hotwords_->follow(search.token);
    decoder_.set_bonuses(slot_, hotwords_->bonuses());
  }
  return false;
}

void Transduction::conclude(WindowResult& result) && {
  result.alignment = align(network_.pieces, hypothesis_, spans_);
  result.hypothesis = std::move(hypothesis_);
}

Alignment align(const Pieces& pieces, const Hypothesis& hypothesis,
                std::span<const FrameRange> spans) {
  Alignment aligned;
  int64_t end = 0;
  const auto add = [&](int32_t token, float probability, int64_t frame) {
    aligned.tokens.push_back(token);
    aligned.probabilities.push_back(probability);
    aligned.frames.push_back(frame);
  };
  const auto drop_last_space = [&] {  // What followed it had no text.
    if (aligned.tokens.empty() || !strip(pieces.bytes_of(aligned.tokens.back())).empty()) return;
    aligned.tokens.pop_back();
    aligned.probabilities.pop_back();
    aligned.frames.pop_back();
  };
  for (size_t i = 0; i < spans.size(); ++i) {
    const std::string& text = pieces.bytes_of(hypothesis.tokens[i]);
    if (text.starts_with(' ')) drop_last_space();
    if (text.empty() || (aligned.tokens.empty() && is_mark(text))) continue;
    if (aligned.tokens.empty() && !text.starts_with(' ')) {
      for (const int32_t space : pieces.encode(" ")) add(space, 1, spans[i].begin);
    }
    add(hypothesis.tokens[i], std::exp(hypothesis.logprobs[i]),
        is_mark(text) ? aligned.frames.back() : spans[i].begin);
    if (!is_mark(text) && !strip(text).empty()) end = spans[i].end;
  }
  drop_last_space();
  aligned.frames.push_back(end);
  return aligned;
}

}  // namespace melisma::parakeet
