#include "text/cue_fit.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace melisma {
namespace {

/// A cue that starts further than this from where its piece puts it is not of that piece.
constexpr double kCueTolerance = 0.5;
/// So many such in a row end the piece, and a piece has at least as many anchors.
constexpr size_t kPieceAnchors = 3;
/// Between 23.976, 24 and 25 frames a second.
constexpr std::array kUsualRates = {1.0,       1.001,           1 / 1.001,        25 / 24.0,
                                    24 / 25.0, 25 * 1.001 / 24, 24 / (25 * 1.001)};

using CueAnchors = std::vector<CueAnchor>;

double median_of(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

double offset_at(double rate, std::span<const CueAnchor> anchors) {
  std::vector<double> offsets;
  for (const CueAnchor& anchor : anchors) offsets.push_back(anchor.heard - rate * anchor.written);
  return median_of(std::move(offsets));
}

/// Of the whole file, by pairs that are far enough apart to tell and seldom span a cut.
double typical_rate(std::span<const CueAnchor> anchors) {
  constexpr size_t kApart = 8;
  std::vector<double> rates;
  for (size_t i = kApart; i < anchors.size(); ++i) {
    const double written = anchors[i].written - anchors[i - kApart].written;
    const double heard = anchors[i].heard - anchors[i - kApart].heard;
    if (heard > 0 && written > heard / 2 && written < 2 * heard) rates.push_back(heard / written);
  }
  return rates.empty() ? 1 : median_of(std::move(rates));
}

/// Those from the first on that keep to this rate. The offset follows them, so a slow drift is no
/// reason to stop.
CueAnchors followers_at(double rate, std::span<const CueAnchor> anchors) {
  CueAnchors kept;
  double offset = offset_at(rate, anchors.first(1));
  for (size_t misses = 0; const CueAnchor& anchor : anchors) {
    const double error = anchor.heard - rate * anchor.written - offset;
    if (std::abs(error) > kCueTolerance) {
      if (++misses == kPieceAnchors) break;
      continue;
    }
    misses = 0;
    kept.push_back(anchor);
    offset += error / static_cast<double>(std::min<size_t>(kept.size(), 16));
  }
  return kept;
}

/// By least squares, unless one of the usual rates, or that of the piece before, is about as good.
double rate_of(const CueAnchors& anchors, double before) {
  const auto count = static_cast<double>(anchors.size());
  CueAnchor mean;
  for (const CueAnchor& anchor : anchors) {
    mean.written += anchor.written / count;
    mean.heard += anchor.heard / count;
  }
  double spread = 0;
  double product = 0;
  double squares = 0;
  for (const CueAnchor& anchor : anchors) {
    spread += std::pow(anchor.written - mean.written, 2);
    product += (anchor.written - mean.written) * (anchor.heard - mean.heard);
    squares += std::pow(anchor.heard - mean.heard, 2);
  }
  if (anchors.size() < kPieceAnchors || spread < 1) return before;
  const double rate = product / spread;
  constexpr double kLeastNoise = 0.05;
  const double noise =
      std::max(kLeastNoise, std::sqrt(std::max(0.0, squares - rate * product) / (count - 2)));
  const double doubt = 3 * noise / std::sqrt(spread);
  const double usual =
      std::ranges::min(kUsualRates, {}, [&](double each) { return std::abs(each - rate); });
  for (const double likely : {before, usual}) {
    if (std::abs(likely - rate) <= doubt) return likely;
  }
  return std::clamp(rate, 0.5, 2.0);
}

}  // namespace

std::vector<ClockPiece> fit_clock(std::span<const CueAnchor> anchors) {
  std::vector<double> rates(kUsualRates.begin(), kUsualRates.end());
  rates.push_back(typical_rate(anchors));
  std::vector<CueAnchors> runs;
  while (!anchors.empty()) {
    CueAnchors& best = runs.emplace_back();
    for (const double rate : rates) {
      if (CueAnchors run = followers_at(rate, anchors); run.size() > best.size())
        best = std::move(run);
    }
    const size_t last = best.size() < kPieceAnchors ? anchors[0].line : best.back().line;
    while (!anchors.empty() && anchors[0].line <= last) anchors = anchors.subspan(1);
  }
  if (runs.empty()) return {};
  const CueAnchors longest = std::ranges::max(runs, {}, &CueAnchors::size);
  const double main_rate = rate_of(longest, 1);
  if (longest.size() < kPieceAnchors) runs = {longest};
  std::vector<ClockPiece> pieces;
  for (const CueAnchors& run : runs) {
    if (run.size() < std::min(kPieceAnchors, longest.size())) continue;
    const double rate = rate_of(run, main_rate);
    pieces.push_back({run.front().line, run.back().line, offset_at(rate, run), rate});
  }
  return pieces;
}

}  // namespace melisma
