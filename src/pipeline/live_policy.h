// Which of the words that a model has just heard may be made final. Times are in seconds, on one
// clock.
#pragma once

#include <span>

#include "text/frames.h"
#include "text/words.h"

namespace melisma {

/// In frames: some speech up to its first long pause. A pause that a hearing has passed ends
/// nothing, though `pause` may have shrunk since, for the words after it may be final.
FrameRange first_utterance(std::span<const FrameRange> speech, int64_t pause, int64_t heard_until);

/// How many of the first words are final: those that another word follows, and that either ended
/// some time before `now`, are likely and were the same in the `earlier` hearing, or ended long
/// before.
size_t count_final(std::span<const AlignedWord> heard, std::span<const AlignedWord> earlier,
                   double now, double latency);

/// For a model that cannot be led through the final words: how many of the first that it heard
/// stand for those.
size_t count_known(std::span<const AlignedWord> heard, std::span<const AlignedWord> final_words);

/// Such a model may also pass over speech that it heard before. This puts back the clear words of
/// the `earlier` hearing, which went on `until` then, that have nothing in their place.
void keep_passed_over(std::span<const AlignedWord> earlier, double until,
                      std::vector<AlignedWord>& heard);

/// How many of the final words to let go of, so that the audio which is heard again begins after
/// `earliest`: at the best break that leaves those after `latest`. 0 if there is none.
size_t count_to_forget(std::span<const AlignedWord> final_words, double earliest, double latest);

}  // namespace melisma
