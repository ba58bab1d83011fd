#pragma once

#include "models/recogniser.h"
#include "models/whisper/tokenizer.h"

namespace melisma::whisper {

/// Reads the windows of a recording as openai/whisper does, digit for digit.
class ReferenceReader final : public SequentialReader {
 public:
  ReferenceReader(const Tokenizer& tokenizer, const TranscribeOptions& options, int64_t frames)
      : tokenizer_(tokenizer), options_(options), frames_(frames) {}

  Step read(const WindowResult& result, const FrameRange& window) override;

 private:
  /// Returns the frame at which to go on, where the words know better than the timestamp tokens.
  std::optional<int64_t> time_words(const WindowResult& result, const FrameRange& window,
                                    std::vector<Segment>& segments);

  const Tokenizer& tokenizer_;
  const TranscribeOptions& options_;
  int64_t frames_;
  double speech_end_ = 0;
};

/// Gives the segments of a window their words, shortening words that swallowed a pause and moving
/// the segments' ends to their words'. `speech_end` is where the speech before the window ended.
void add_words(const TranscribeOptions& options, const Tokenizer& tokenizer,
               const WindowResult& result, double speech_end, std::vector<Segment>& segments);

}  // namespace melisma::whisper
