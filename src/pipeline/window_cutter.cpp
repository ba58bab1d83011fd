#include "pipeline/window_cutter.h"

#include <algorithm>
#include <numeric>

namespace melisma {
namespace {

/// Speech with no pause is cut within this many frames of the limit.
constexpr int64_t kCutSearch = 5 * kFramesPerSecond;

}  // namespace

WindowCutter::WindowCutter(int64_t origin, int64_t longest, const std::optional<VadOptions>& vad,
                           SecondOpinion second_opinion, Tally& tally, int helpers)
    : origin_(origin),
      longest_(longest),
      detects_(vad.has_value()),
      padding_(vad ? nearest_frame(vad->padding) : 0),
      track_(vad, std::move(second_opinion), tally, helpers) {}

void WindowCutter::finish() {
  track_.finish();
  finished_ = true;
}

std::optional<Excerpt> WindowCutter::next(std::span<const float>& samples) {
  track_.forget_before(first_frame_);
  const int64_t settled = track_.settled();
  const std::vector<FrameRange> regions = track_.regions();
  first_frame_ = std::max(first_frame_, (regions.empty() ? settled : regions[0].begin) - padding_);
  const int64_t limit = first_frame_ + longest_;
  // Speech that begins just past the limit still decides where the pause before it is halved.
  if (regions.empty() || (!finished_ && settled <= limit + 2 * padding_)) return {};

  const FrameRange known{first_frame_, std::min(limit + 2 * padding_ + 1, settled)};
  const std::span<const float> loudness = track_.audio().loudness(known);
  const Excerpt excerpt{position(),
                        {loudness.begin(), loudness.end()},
                        regions_within(regions, known),
                        kNever,
                        detects_};
  const auto unfit =
      std::ranges::find_if(regions, [&](const FrameRange& region) { return region.end > limit; });
  int64_t end = 0;
  if (unfit == regions.begin()) {
    end = excerpt.best_cut({longest_ - kCutSearch, longest_});
  } else {
    const int64_t speech_end = (unfit - 1)->end;
    const int64_t halfway =
        unfit == regions.end() ? settled : std::midpoint(speech_end, unfit->begin);
    end = std::min({speech_end + padding_, halfway, limit}) - first_frame_;
  }
  samples = track_.audio().samples({first_frame_, first_frame_ + end});
  first_frame_ += end;
  return excerpt.part({0, end});
}

}  // namespace melisma
