#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/audio/input_file.h"
#include "io/audio/timed_frames.h"
#include "melisma/error.h"

namespace melisma::io {

struct OpenTrack {
  std::optional<int> number;  ///< Set if several are read.
  TimedFrames frames;
};

/// Opens what `request`, an AudioOptions::track, asks for: one track or more, each with its own
/// pass over the file. Throws Error (audio) if there is no such track, or it cannot be read.
std::vector<OpenTrack> open_tracks(InputFile& file, const std::string& request,
                                   const WarningHandler& warn);

}  // namespace melisma::io
