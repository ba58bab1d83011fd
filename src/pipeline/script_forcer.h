#pragma once

#include "pipeline/excerpt_reviewer.h"
#include "text/script_index.h"

namespace melisma {

/// Once a window's review is over, finds its text in a script. Where the script has other words, it
/// has the model time those, on the encoding that is still there, and they become the window's.
/// Speech that the script lacks stays as it was heard.
class ScriptForcer final : public Reviewer {
 public:
  ScriptForcer(std::shared_ptr<ExcerptReviewer> reviewer,
               std::shared_ptr<const Transcription> transcription,
               std::shared_ptr<const ScriptIndex> script);

  bool after_listening(Listening& listening, Attempt& attempt) override {
    return reviewer_->after_listening(listening, attempt);
  }
  bool after_decoding(WindowResult& result, Attempt& attempt) override;

 private:
  struct Correction {
    Match match;
    bool is_doubtful = false;  ///< It stands only if the model finds its words likely.
    size_t first_byte = 0;     ///< In the text that was last forced.
    size_t end_byte = 0;
  };

  void find_corrections();
  /// False if there is nothing to force.
  bool force(Attempt& attempt);
  bool drop_unlikely(const Alignment& alignment);

  std::shared_ptr<ExcerptReviewer> reviewer_;
  std::shared_ptr<const Transcription> transcription_;
  std::shared_ptr<const ScriptIndex> script_;
  std::vector<Unit> heard_;
  std::vector<Correction> corrections_;
};

}  // namespace melisma
