// What a container calls its audio tracks, and what a user may call them.
#pragma once

#include <span>
#include <string>

namespace melisma::io {

struct Track {
  int number = 0;  ///< From 0, among the audio tracks.
  int stream_index = 0;
  std::string language = {};  ///< The container's tag, if it has one.
  std::string title = {};
};

/// Such as `1 (deu, "Commentary"), 2 (fra)`: one short line of valid UTF-8, whatever the tags hold.
std::string describe(std::span<const Track> tracks);

/// Someone else's text, made fit for a message in the same way.
std::string printable(const std::string& text);

/// How well a container's tag answers a request, which is a tag, an ISO 639 code or a language's
/// name: 0 if not at all, 1 in language, and 2 in region or script as well.
int match_language(const std::string& request, const std::string& tag);

}  // namespace melisma::io
