#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "models/whisper/decoding.h"
#include "models/whisper/encoder.h"
#include "models/whisper/listener.h"
#include "models/whisper/repetition_rules.h"

namespace melisma::whisper {

/// Runs the network for a batch. Each window has its own prompt, beams and attempts.
class WhisperBatch final : public Batch {
 public:
  WhisperBatch(const Network& network, const BatchSize& size, Tally& tally);

 private:
  /// Tokens to run in a window's first sequence before its search; one is the start token.
  struct Prefill {
    Decoding* decoding;
    std::vector<int32_t> tokens;
  };

  size_t begin_encoding(Jobs queued) override;
  bool encode_piece(Jobs pass) override;
  void listen(Jobs jobs) override;
  void decode(Jobs jobs) override;
  void vacate(int64_t slot) noexcept override;

  void issue_listening(Jobs pass);
  void begin_searches(Jobs jobs);
  /// The decoder's result at each one's start token: [prefills, width].
  Tensor run_prefills(std::span<const Prefill> prefills);
  /// The decoder's result for each row. A few are replayed from a record.
  Tensor run_rows(std::vector<ops::SearchRow> rows);
  /// On the device, in the place of the logits.
  Tensor no_speech_probs(const Tensor& logits) const;
  /// Uploads what the next step needs for the repetition rules; false if no window has any.
  bool prepare_repetition_rules(Jobs jobs);
  /// The operators that move `table_` on by a token, with so many candidates for each row.
  std::function<void()>& recorded_step(int64_t candidates, bool with_repetition_rules);
  /// One step, or on a remote device a round of them, which it does while the host goes on.
  void issue_steps(Jobs jobs);
  /// Waits for those, and gives the jobs whose searches they ended.
  std::vector<WindowJob*> follow_steps(Jobs jobs);
  void finish(WindowJob& job);

  const Network& network_;
  Encoder encoder_;
  Decoder decoder_;
  int64_t max_stretches_;  // In one pass of the encoder.
  Listener listener_;
  Aligner aligner_;
  ops::RuleTokens rule_tokens_;
  Tensor suppressed_;  // i32 [slots, words]
  Tensor start_rows_;  // [slots, width]
  /// What is downloaded after a round of steps: i32, a word for each slot and then the table after
  /// each step. One transfer is one wait.
  Tensor report_;
  Tensor no_speech_;  // Those words, as f32.
  /// For the latest pass, a row for each window and then each stretch: the logits of the languages,
  /// and for a window the probability of no speech.
  Tensor listened_;
  Tensor candidate_ids_;  // Flat; shaped for each step.
  Tensor candidate_logprobs_;
  std::optional<RepetitionRules> repetition_rules_;  // From the first search that asks for them.

  std::vector<RowSizes> key_sizes_;                 // By slot.
  std::vector<std::optional<Decoding>> decodings_;  // By slot, while a search is under way.
  /// Their rows, in the order of the jobs; no tensor once that set has changed.
  Tensor table_;
  Tensor issued_;  // [steps, rows, words] of the report, until it is downloaded.
  std::map<int64_t, std::function<void()>> recorded_openings_;  // By rows.
  /// By rows, candidates and whether the repetition rules apply.
  std::map<std::tuple<int64_t, int64_t, bool>, std::function<void()>> recorded_steps_;
};

}  // namespace melisma::whisper
