// A model that cannot name the language writes all of a window in one, and writes something for a
// language that it lacks. Its confidence is what shows either.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "text/frames.h"
#include "text/words.h"

namespace melisma {

/// The least probable of several segments, if it may be in another language than the rest.
std::optional<FrameRange> find_odd_segment(std::span<const AlignedWord> words);

/// Whether the parts of a window gave clearly more probable words than it did, and about as many.
bool is_better(std::span<const AlignedWord> parts, std::span<const AlignedWord> whole);

/// Finds runs of words that are as improbable as those for a language that the model lacks. Such
/// speech tends to be cut into small windows, so a run may begin in an earlier one.
class GibberishFinder {
 public:
  /// Takes the words of the next window, which starts at that frame of the stream.
  std::vector<FrameRange> find(std::span<const AlignedWord> words, int64_t start);

 private:
  struct Run {
    FrameRange frames;
    int improbable_words = 0;
    int lead = 0;  ///< Of their tokens over the others'.
    bool is_long = false;
  };

  Run run_;
};

}  // namespace melisma
