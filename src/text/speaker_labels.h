// Who said each word. Times are in seconds.
#pragma once

#include <set>
#include <span>
#include <vector>

#include "melisma/audio.h"
#include "melisma/transcript.h"
#include "text/vocabulary.h"

namespace melisma {

struct NumberedTurn {
  double start = 0;
  double end = 0;
  int speaker = 0;
  AudioOrigin origin = {};
};

/// The likeliest speaker of each word, where a change is cheap at a pause or the end of a sentence
/// and dear inside a phrase. Both are in order, and there is a turn.
std::vector<int> speakers_of(std::span<const Word* const> words,
                             std::span<const NumberedTurn> turns);

/// Those whom `label_speakers` would give any.
std::set<int> speakers_with_words(std::span<const Segment> segments,
                                  std::vector<NumberedTurn> turns);

/// Gives a transcript its turns, and each word and segment its speaker, dividing segments where
/// that changes. `names` has one for each speaker; those that are empty get `Speaker 1` and so on,
/// as they first appear. One with no words, such as a murmur next door, is left out.
void label_speakers(std::vector<NumberedTurn> turns, std::vector<std::string> names,
                    const Vocabulary& vocabulary, Transcript& transcript);

}  // namespace melisma
