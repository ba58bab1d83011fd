#pragma once

#include <future>
#include <list>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "decode/attempts.h"
#include "decode/repetition_rules.h"
#include "decode/tally.h"
#include "model/encoder.h"
#include "model/listener.h"

namespace melisma {

struct WindowJob {
  WindowRequest request;
  std::promise<WindowResult> result = {};
};

/// The windows that are being worked on together. Each has its own prompt, beams and fallback, and
/// leaves when it is done, making room for another. One thread at a time may use it.
class WindowBatch {
 public:
  WindowBatch(const Network& network, int64_t slots, int64_t sequences, Tally& tally);

  int64_t sequences() const { return decoder_.sequences(); }
  bool empty() const { return members_.empty(); }
  /// How many windows of the same transcription are here.
  int64_t siblings_of(const WindowRequest& request) const;
  /// A large batch keeps its last slot and sequence for a transcription that has none.
  bool has_room_for(const WindowRequest& request) const;
  void add(WindowJob job);

  /// Does one thing: encodes windows that wait for it, or else starts the searches that wait, or
  /// else moves every search on by a token. An error goes to the windows that it concerns.
  void advance() noexcept;

 private:
  enum class Stage { encode, start, search, gone };

  struct Member {
    Attempts attempts;
    std::promise<WindowResult> result;
    Stage stage = Stage::encode;
  };

  /// Tokens to run in a member's first sequence, one of which is the start token.
  struct Opening {
    Member* member;
    std::vector<int32_t> tokens;
    int64_t start_position;
  };

  std::vector<Member*> at(Stage stage);
  /// The windows to encode now, in order. One that is its transcription's only window here goes
  /// first, and for a while no others are encoded during its search.
  std::vector<Member*> due_for_encoding();
  void encode(std::span<Member* const> members);
  /// For windows that have just been encoded, with all their stretches.
  void listen(std::span<Member* const> members);
  void start(std::span<Member* const> members);
  /// The decoder's result at each opening's start token: [openings, width].
  Tensor run_openings(std::span<const Opening> openings);
  /// Overwrites the logits.
  std::vector<float> no_speech_probs(const Tensor& logits) const;
  /// Uploads what the next step needs for the repetition rules; false if no member has any.
  bool prepare_repetition_rules(std::span<Member* const> members);
  /// The operators that move `table_` on by a token, with so many candidates for each row.
  std::function<void()>& recorded_step(int64_t candidates, bool with_repetition_rules);
  void step(std::span<Member* const> members);
  static void move_on(Member& member, Attempts::Next next);
  /// Runs `work`; if it throws, that is the member's result.
  template <class Work>
  static void guarded(Member& member, const Work& work);

  const Network& network_;
  Tally& tally_;
  Encoder encoder_;
  Decoder decoder_;
  int64_t max_stretches_;  // In one pass of the encoder.
  Listener listener_;
  Aligner aligner_;
  ops::RuleTokens rule_tokens_;
  Tensor suppressed_;     // i32 [slots, words]
  Tensor start_rows_;     // [slots, width]
  Tensor candidate_ids_;  // Flat; shaped for each step.
  Tensor candidate_logprobs_;
  std::optional<RepetitionRules> repetition_rules_;  // From the first search that asks for them.

  std::list<Member> members_;
  int encoding_delay_ = 0;  // How many times it has been put off.
  // The lowest are taken first, so that memory for the others is never touched.
  std::set<int64_t> free_slots_;
  std::set<int32_t> free_sequences_;

  /// The searching members' rows, in order; no tensor once that set has changed.
  Tensor table_;
  std::vector<ops::SearchRow> host_table_;
  /// By rows, candidates and whether the repetition rules apply.
  std::map<std::tuple<int64_t, int64_t, bool>, std::function<void()>> recorded_steps_;
};

}  // namespace melisma
