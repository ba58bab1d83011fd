#pragma once

#include <list>
#include <map>

#include "pipeline/doubtful_text.h"
#include "pipeline/excerpt_reviewer.h"
#include "pipeline/stream_context.h"

namespace melisma {

/// A window of batched mode whose text is known.
struct HeardWindow {
  AudioOrigin origin;
  Excerpt excerpt;
  Tensor features;
  Reading reading;
};

/// Turns windows into segments. A model tends to close a window with a full stop and to open one
/// with a capital, so a last segment may wait for the next window to show whether it goes on.
class Stitcher {
 public:
  explicit Stitcher(StreamContext& stream) : stream_(stream) {}

  /// The windows of an origin come in order.
  void add(HeardWindow window);
  /// Takes the earliest frame at which a later window can start, and passes on what is final.
  void release(int64_t frame);

 private:
  void emit(const HeardWindow& window, std::span<const AlignedWord> words);
  void mend_seam(HeardWindow& before, HeardWindow& after);
  /// What the model writes after the last word but for its mark, when it hears both sides.
  std::string hear_seam(const HeardWindow& before, const HeardWindow& after);

  StreamContext& stream_;
  std::list<HeardWindow> tails_;  // With only the words that wait; one at most for each origin.
  std::map<AudioOrigin, GibberishFinder> gibberish_;
};

}  // namespace melisma
