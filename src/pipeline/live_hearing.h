// The two ways in which live mode asks the model about its latest audio.
#pragma once

#include "pipeline/excerpt_reviewer.h"
#include "pipeline/live_track.h"
#include "pipeline/stream_context.h"

namespace melisma {

/// Its words and lost speech are timed as its track is.
struct LiveReading : Reading {
  /// The model's text cannot be trusted, or has left out some speech.
  bool needs_review = false;
  bool skips_a_moment = false;  ///< It may have left out a word or two.
  bool language_is_settled = true;
};

/// One attempt at a range that has speech. `known` are its final words, which are in `language`;
/// the reading has only what follows them.
LiveReading hear_quickly(StreamContext& stream, const LiveTrack& track, const FrameRange& range,
                         std::span<const AlignedWord> known, const LanguageChoice& language,
                         const LanguageTracker& languages);

/// As batched mode hears a window: with every retry and split that its review asks for.
LiveReading hear_with_review(StreamContext& stream, const LiveTrack& track, const FrameRange& range,
                             const LanguageChoice& language, ExcerptReviewer::Descent descent = {});

}  // namespace melisma
