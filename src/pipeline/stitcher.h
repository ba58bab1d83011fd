#pragma once

#include <deque>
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
  /// Only for kNever does it wait for seams that are being heard again.
  void release(int64_t frame);

 private:
  using Shared = std::shared_ptr<HeardWindow>;

  /// Words of a window that make one segment.
  struct Run {
    std::span<const AlignedWord> words() const {
      return std::span(window->reading.words).subspan(first, count);
    }

    Shared window;
    size_t first = 0;
    size_t count = 0;
  };

  /// A run that is emitted once those before it are, and its seam with `next` is mended.
  struct Due {
    Run run;
    Shared next = {};
    std::future<WindowResult> seam = {};  ///< Valid if there is a `next`.
  };

  void emit(const Run& run);
  /// Mends what is plain, and says whether the model must hear both sides.
  bool needs_hearing(HeardWindow& before, const HeardWindow& after) const;
  /// Invalid if the model cannot take it.
  std::future<WindowResult> hear_seam(const Run& before, const HeardWindow& after);
  void mend_seam(HeardWindow& before, HeardWindow& after, const WindowResult& result) const;

  StreamContext& stream_;
  std::list<Run> tails_;  // They wait for the next window; one at most for each origin.
  std::deque<Due> due_;
  std::map<AudioOrigin, GibberishFinder> gibberish_;
};

}  // namespace melisma
