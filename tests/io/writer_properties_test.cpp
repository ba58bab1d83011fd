// Transcripts made of awkward pieces are written, then read back as each format's readers would.
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>
#include <rapidcheck.h>

#include <regex>
#include <sstream>

#include "melisma/writers.h"
#include "property.h"

namespace melisma {
namespace {

using Strings = std::vector<std::string>;

Transcript any_transcript(bool needs_words = false) {
  const Strings pieces = {" ", " ",  "word", "é",   "語",   "🚢", "<",  "</u>", "&", "amp", ";",
                          "-", "--", ">",    "-->", "\n\n", "\r", "\t", "\"",   "=", "7",   "\\"};
  Transcript transcript;
  transcript.has_words = needs_words || *rc::gen::arbitrary<bool>();
  int centiseconds = 0;
  const auto later = [&] { return (centiseconds += *rc::gen::element(0, 2, 30, 301)) / 100.0; };
  transcript.segments.resize(*rc::gen::inRange(0, 6));
  for (Segment& segment : transcript.segments) {
    segment.start = later();
    for (int words = *rc::gen::inRange(0, 8); words > 0; --words) {
      Word word{"", later(), later(), 1};
      for (int count = *rc::gen::inRange(1, 4); count > 0; --count) {
        word.text += *rc::gen::elementOf(pieces);
      }
      segment.text += word.text;
      if (transcript.has_words) segment.words.push_back(word);
    }
    segment.end = later();
    transcript.text += segment.text;
  }
  return transcript;
}

WriterOptions any_layout() {
  return {*rc::gen::element(0, 1, 8, 20), *rc::gen::inRange(0, 4), *rc::gen::inRange(0, 4)};
}

Strings split(const std::string& text, char separator) {
  Strings parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

std::string replace_all(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string visible(std::string text) {
  for (const char* blank : {" ", "\t", "\r", "\n", "\u2060"}) text = replace_all(text, blank, "");
  return text;
}

struct ReadCue {
  std::string start;
  std::string end;
  Strings lines;
};

// A cue ends at the first empty line, and any line with an arrow is taken for times.
std::vector<ReadCue> read_cues(const std::string& document, Format format) {
  static const std::regex times(R"(([\d:]+[.,]\d{3}) --> ([\d:]+[.,]\d{3}))");
  const Strings lines = split(document, '\n');
  std::vector<ReadCue> cues;
  for (size_t at = format == Format::vtt ? 1 : 0; at < lines.size(); ++at) {
    if (lines[at].empty()) continue;
    if (format == Format::srt) RC_ASSERT(lines[at++] == std::to_string(cues.size() + 1));
    std::smatch match;
    RC_ASSERT(std::regex_match(lines.at(at), match, times));
    ReadCue& cue = cues.emplace_back(ReadCue{match[1], match[2], {}});
    while (!lines.at(++at).empty()) {
      RC_ASSERT(lines[at].find("-->") == std::string::npos);
      cue.lines.push_back(lines[at]);
    }
  }
  return cues;
}

// What a player shows: tags vanish and entities are decoded.
std::string shown(const std::string& line, Format format) {
  static const std::regex vtt_tag("<[^>]*>?");
  static const std::regex srt_tag("<[ /a-z][^<>]*>");
  std::string text = std::regex_replace(line, format == Format::vtt ? vtt_tag : srt_tag, "");
  return replace_all(replace_all(replace_all(text, "&lt;", "<"), "&gt;", ">"), "&amp;", "&");
}

std::string shown(const ReadCue& cue, Format format) {
  std::string text;
  for (const std::string& line : cue.lines) text += shown(line, format);
  return text;
}

TEST(WriterProperties, SubtitlesShowAllTheSpeechInOrder) {
  check_property([] {
    Transcript transcript = any_transcript();
    transcript.layout = *rc::gen::element(Layout::segments, Layout::broadcast, Layout::lines);
    const Format format = *rc::gen::element(Format::srt, Format::vtt);
    std::string text;
    std::string previous_end;
    for (const ReadCue& cue :
         read_cues(format_transcript(transcript, format, any_layout()), format)) {
      RC_ASSERT(previous_end <= cue.start);
      RC_ASSERT(cue.start <= cue.end);
      previous_end = cue.end;
      text += shown(cue, format);
    }
    RC_ASSERT(visible(text) == visible(transcript.text));
  });
}

TEST(WriterProperties, SubtitlesKeepToTheirLimits) {
  check_property([] {
    Transcript transcript = any_transcript(true);
    for (Segment& segment : transcript.segments) {
      for (Word& word : segment.words) word.text = " " + std::string(word.text.size(), 'x');
    }
    const int width = *rc::gen::inRange(1, 30);
    const int count = *rc::gen::inRange(1, 4);
    const std::string document = format_transcript(transcript, Format::srt, {width, count});
    for (const ReadCue& cue : read_cues(document, Format::srt)) {
      RC_ASSERT(std::ssize(cue.lines) <= count);
      for (const std::string& line : cue.lines) {
        RC_ASSERT(std::ssize(line) <= width || split(line, ' ').size() == 1U);
      }
    }
  });
}

TEST(WriterProperties, HighlightingUnderlinesEachWordOnce) {
  check_property([] {
    const Transcript transcript = any_transcript(true);
    const Format format = *rc::gen::element(Format::srt, Format::vtt);
    WriterOptions options = any_layout();
    options.highlight_words = true;
    Strings underlined;
    for (const ReadCue& cue : read_cues(format_transcript(transcript, format, options), format)) {
      for (const std::string& line : cue.lines) {
        const size_t open = line.find("<u>");
        if (open == std::string::npos) continue;
        underlined.push_back(visible(shown(line.substr(open, line.find("</u>") - open), format)));
      }
    }
    Strings words;
    for (const Segment& segment : transcript.segments) {
      for (const Word& word : segment.words) words.push_back(visible(word.text));
    }
    RC_ASSERT(underlined == words);
  });
}

TEST(WriterProperties, TxtAndTsvHaveALineForEachSegment) {
  check_property([] {
    const Transcript transcript = any_transcript();
    const Strings lines = split(format_transcript(transcript, Format::txt), '\n');
    const Strings rows = split(format_transcript(transcript, Format::tsv), '\n');
    RC_ASSERT(lines.size() == transcript.segments.size());
    RC_ASSERT(rows.size() == transcript.segments.size() + 1);
    for (size_t index = 0; index < lines.size(); ++index) {
      const Segment& segment = transcript.segments[index];
      const Strings fields = split(rows[index + 1] + '\t', '\t');
      RC_ASSERT(fields.size() == 3U);
      RC_ASSERT(std::stoi(fields[0]) / 1000.0 == segment.start);
      RC_ASSERT(std::stoi(fields[1]) / 1000.0 == segment.end);
      RC_ASSERT(visible(fields[2]) == visible(segment.text));
      RC_ASSERT(visible(lines[index]) == visible(segment.text));
    }
  });
}

TEST(WriterProperties, JsonReadsBackExactly) {
  check_property([] {
    Transcript transcript = any_transcript();
    for (Segment& segment : transcript.segments) {
      segment.avg_logprob = std::ldexp(*rc::gen::arbitrary<double>(), *rc::gen::inRange(-200, 9));
    }
    const nlohmann::json read = nlohmann::json::parse(format_transcript(transcript, Format::json));
    RC_ASSERT(read.at("text").get<std::string>() == transcript.text);
    RC_ASSERT(read.at("segments").size() == transcript.segments.size());
    for (size_t index = 0; index < transcript.segments.size(); ++index) {
      const nlohmann::json& segment = read.at("segments").at(index);
      RC_ASSERT(segment.at("text").get<std::string>() == transcript.segments[index].text);
      RC_ASSERT(segment.at("avg_logprob").get<double>() == transcript.segments[index].avg_logprob);
      RC_ASSERT(segment.contains("words") == transcript.has_words);
    }
  });
}

}  // namespace
}  // namespace melisma
