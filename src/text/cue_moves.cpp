#include "text/cue_moves.h"

#include <algorithm>
#include <cmath>

#include "text/cue_fit.h"
#include "text/markup.h"
#include "text/retiming.h"
#include "text/writers.h"

namespace melisma {
namespace {

/// A cue's edge that is further than this from its speech, in seconds, is wrong on its own account.
constexpr double kEdgeTolerance = 1;
/// Of a line of LRC that was not heard.
constexpr double kLongestLyric = 7;

/// WebVTT and LRC can time each word by a tag.
void move_time_tags(WrittenCue& cue, const ClockPiece& clock) {
  if (cue.format == "srt") return;
  for (size_t at = 0; (at = cue.markup.find('<', at)) != std::string::npos; ++at) {
    std::string_view rest = std::string_view(cue.markup).substr(at + 1);
    const std::optional<double> time = take_clock_time(rest);
    if (!time || !rest.starts_with('>')) continue;
    const int64_t moved = to_milliseconds(std::max(0.0, clock(*time)));
    cue.markup.replace(at + 1, cue.markup.size() - rest.size() - at - 1,
                       cue.format == "lrc" ? format_lrc_time(moved) : format_time(moved));
  }
}

class CueMover {
 public:
  CueMover(std::span<const ScriptLine> lines, std::span<const HeardLine> heard, double duration,
           std::span<Segment> segments)
      : lines_(lines), heard_(heard), duration_(duration), segments_(segments) {
    std::vector<CueAnchor> anchors;
    for (const bool wants_sure : {true, false}) {
      for (size_t i = 0; i < lines.size(); ++i) {
        if (wants_sure ? heard[i].start_is_sure : heard[i].is_heard)
          anchors.push_back({i, *lines[i].start, segments[i].start});
      }
      if (!anchors.empty()) break;
    }
    pieces_ = fit_clock(anchors);
  }

  void move() {
    for (size_t line = 0, piece = 0; line < lines_.size() && !pieces_.empty(); ++line) {
      if (line > pieces_[piece].last_line && piece + 1 < pieces_.size()) {
        const ClockPiece& before = pieces_[piece];
        line = move_between(before, pieces_[++piece]);
      }
      place(line, pieces_[piece]);
    }
  }

 private:
  double written_end(size_t line) const {
    const double start = *lines_[line].start;
    const double next =
        line + 1 < lines_.size() ? lines_[line + 1].start.value_or(start) : INFINITY;
    return lines_[line].end.value_or(std::clamp(next, start, start + kLongestLyric));
  }

  double error_of(size_t line, const ClockPiece& clock) const {
    return segments_[line].start - clock(*lines_[line].start);
  }

  /// The lines between two pieces go with either, or were cut out with their scene. Gives the first
  /// line of the later.
  size_t move_between(const ClockPiece& before, const ClockPiece& after) {
    const double next_start = after(*lines_[after.first_line].start);
    const bool is_cut = before(*lines_[after.first_line].start) > next_start + kEdgeTolerance;
    size_t first_lost = after.first_line;
    size_t last_lost = before.last_line;
    for (size_t line = before.last_line + 1; line < after.first_line; ++line) {
      if (!is_cut || heard_[line].is_heard || !heard_[line].has_words) continue;
      first_lost = std::min(first_lost, line);
      last_lost = line;
    }
    bool has_passed = false;
    double free_from = segments_[before.last_line].end;
    for (size_t line = before.last_line + 1; line < after.first_line; ++line) {
      const bool is_heard = heard_[line].is_heard;
      has_passed |= is_heard ? std::abs(error_of(line, after)) < std::abs(error_of(line, before))
                             : line > first_lost ||
                                   before(written_end(line)) > next_start + kEdgeTolerance / 2;
      const bool is_lost =
          (line >= first_lost && line <= last_lost) ||
          (has_passed && after(*lines_[line].start) < free_from - kEdgeTolerance / 2);
      if (!is_heard && is_lost) continue;
      place(line, has_passed ? after : before);
      free_from = segments_[line].end;
    }
    return after.first_line;
  }

  void place(size_t line, ClockPiece clock) {
    Segment& segment = segments_[line];
    const HeardLine& heard = heard_[line];
    const bool has_end = lines_[line].end.has_value();
    const double error = heard.is_heard ? error_of(line, clock) : 0;
    const double tolerance = (heard.start_is_sure ? 1 : 3) * kEdgeTolerance;
    if (!has_end || std::abs(error) > tolerance) clock.offset += error;
    double end = clock(written_end(line));
    if (heard.is_heard && (!has_end || (heard.end_is_sure && segment.end > end + kEdgeTolerance)))
      end = segment.end;
    const auto on_clock = [&](double time) {
      return std::clamp(in_whole_milliseconds(time), 0.0, duration_);
    };
    segment.start = on_clock(clock(*lines_[line].start));
    segment.end = std::max(segment.start, on_clock(end));
    if (segment.cue) move_time_tags(*segment.cue, clock);
  }

  std::span<const ScriptLine> lines_;
  std::span<const HeardLine> heard_;
  double duration_;
  std::span<Segment> segments_;
  std::vector<ClockPiece> pieces_;
};

}  // namespace

void move_cues(std::span<const ScriptLine> lines, std::span<const HeardLine> heard, double duration,
               std::span<Segment> segments) {
  CueMover(lines, heard, duration, segments).move();
}

}  // namespace melisma
