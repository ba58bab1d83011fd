#pragma once

#include <vector>

#include "text/frames.h"
#include "text/script_index.h"

namespace melisma {

/// What was heard of a recording.
struct HeardSpeech {
  std::span<const Segment> segments;  ///< They have words.
  std::span<const FrameRange> lost;   ///< Speech that gave none, in order.
  double duration = 0;
};

/// The units of a script, with the times of those that were spoken.
class ScriptTimes {
 public:
  /// Throws Error (text) if the two have too little in common.
  ScriptTimes(const ScriptIndex& index, const HeardSpeech& speech);

  std::span<const Unit> units_of_line(size_t line) const {
    return std::span(written_).first(index_.first_unit(line + 1)).subspan(index_.first_unit(line));
  }
  /// Whether a unit was heard as it is written.
  bool is_sure(const Unit& unit) const { return sources_[&unit - written_.data()].is_same; }
  /// The segment that a timed unit was heard in, or beside.
  const Segment& segment_of(const Unit& unit) const {
    return *segment_of_word_[heard_[sources_[&unit - written_.data()].begin].word];
  }

  /// Those of each channel are together.
  std::span<const Unit> heard() const { return heard_; }
  /// For each of those, whether the script has something for it.
  std::vector<bool> used() const;

 private:
  /// The heard units that a written one has its time from; an empty range if it was not heard.
  struct Source {
    size_t begin = 0;
    size_t end = 0;
    bool is_same = false;
  };

  void match_channel(size_t begin, size_t end);
  void forget_chance_matches();
  void place_in_lost_speech(std::span<const FrameRange> lost);
  void squeeze_in_missed(size_t line, double duration);

  const ScriptIndex& index_;
  std::vector<Unit> written_;
  std::vector<Source> sources_;  // For each of those.
  std::vector<Unit> heard_;
  std::vector<const Segment*> segment_of_word_;
};

}  // namespace melisma
