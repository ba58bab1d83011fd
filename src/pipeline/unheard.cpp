#include "pipeline/unheard.h"

#include <fmt/format.h>

namespace melisma {
namespace {

std::string describe(const FrameRange& frames, const AudioOrigin& origin) {
  return fmt::format("from {:.1f} s to {:.1f} s", seconds_of(frames.begin),
                     seconds_of(frames.end)) +
         (origin.track ? fmt::format(" in track {}", *origin.track) : "") +
         (origin.channel ? fmt::format(" on channel {}", *origin.channel) : "");
}

}  // namespace

void report_lost_speech(StreamContext& stream, const AudioOrigin& origin,
                        const FrameRange& speech) {
  stream.transcript().lose(speech);
  stream.warn(fmt::format("the speech {} gave no text", describe(speech, origin)));
}

void report_gibberish(const StreamContext& stream, const AudioOrigin& origin,
                      std::span<const FrameRange> runs) {
  if (stream.abilities().listens || !stream.options().logprob_threshold) return;
  for (const FrameRange& run : runs) {
    stream.warn(fmt::format(
        "the text {} is doubtful: the speech is unclear, or in a language that this model lacks",
        describe(run, origin)));
  }
}

}  // namespace melisma
