// Speech that was never said, for what comes after the model.
#pragma once

#include <sstream>
#include <string>

#include "melisma/error.h"
#include "melisma/transcript.h"

namespace melisma::test {

/// Each word lasts `pace` seconds, and each `|` is a pause of as long. `/` ends a segment.
inline Transcript speech_of(const std::string& text, double pace = 0.4,
                            const std::string& language = "en") {
  Transcript transcript{.language = language, .has_words = true, .layout = Layout::broadcast};
  std::istringstream items("/ " + text);
  int beats = 0;
  for (std::string item; items >> item;) {
    if (item == "/") {
      transcript.segments.push_back({.language = language});
      continue;
    }
    const double start = pace * beats++;
    if (item == "|") continue;
    Segment& segment = transcript.segments.back();
    // A word that begins with + goes on with the one before.
    segment.words.push_back(
        {item[0] == '+' ? item.substr(1) : ' ' + item, start, pace * beats, 0.9});
    segment.text += segment.words.back().text;
    segment.start = segment.words.front().start;
    segment.end = segment.words.back().end;
  }
  for (const Segment& segment : transcript.segments) transcript.text += segment.text;
  transcript.duration = pace * beats + 2;
  return transcript;
}

/// The message of the Error (text) that `work` throws.
std::string refusal_of(const auto& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.kind() == ErrorKind::text ? error.what() : "another kind of error";
  }
  return "no error";
}

}  // namespace melisma::test
