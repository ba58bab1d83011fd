// Carrying times over from words that have them to a text that differs.
#pragma once

#include <cmath>
#include <span>
#include <string_view>
#include <vector>

#include "text/matching.h"

namespace melisma {

inline double in_whole_milliseconds(double seconds) { return std::round(seconds * 1000) / 1000; }

/// The words of split_at_breaks, sharing a stretch of time by their lengths.
std::vector<Word> spread_words(std::string_view text, double start, double end);
/// The same text in the words of split_at_breaks, which the model's may be parts of.
std::vector<Word> whole_words(std::span<const Word> words);

/// A segment's `words`, or else those of its `word_times`, fitted to its text and times. If it has
/// neither, they are estimated.
std::vector<Word> timed_words_of(const Segment& segment);

/// Gives written units the times of those that were heard in their place. Neither is empty.
void take_times(std::span<Unit> written, std::span<const Unit> heard);
/// Gives `visit` the begin and end of each run without times among units [begin, end).
void for_each_untimed_run(std::span<const Unit> units, size_t begin, size_t end,
                          const auto& visit) {
  for (size_t stop = begin; begin < end; begin = stop + 1) {
    for (stop = begin; stop < end && !units[stop].is_timed;) ++stop;
    if (stop > begin) visit(begin, stop);
  }
}

/// Finds time for units [begin, end), which were not heard, beside the one after them or before
/// them. That is timed, and shares its own unless there is a pause, which stretches to `limit`.
void squeeze_in(std::span<Unit> units, size_t begin, size_t end, bool joins_next, double limit);
/// Times each word by its units. One that has none, or no time, lasts no time.
void time_words(std::span<Word> words, std::span<const Unit> units, double start);

}  // namespace melisma
