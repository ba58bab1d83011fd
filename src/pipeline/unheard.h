// Warnings about speech that got no words, or none to be trusted. Frames are the stream's.
#pragma once

#include "pipeline/stream_context.h"

namespace melisma {

void report_lost_speech(StreamContext& stream, const AudioOrigin& origin, const FrameRange& speech);
/// Only for a model that cannot name the language.
void report_gibberish(const StreamContext& stream, const AudioOrigin& origin,
                      std::span<const FrameRange> runs);

}  // namespace melisma
