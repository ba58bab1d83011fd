#include "text/writers.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "core/fail.h"

namespace melisma {
namespace {

void write_txt(const Transcript& transcript, const TextSink& sink) {
  for (const Segment& segment : transcript.segments) sink(tidy(segment.text) + '\n');
}

void write_tsv(const Transcript& transcript, const TextSink& sink) {
  sink("start\tend\ttext\n");
  for (const Segment& segment : transcript.segments) {
    std::string row =
        fmt::format("{}\t{}\t", to_milliseconds(segment.start), to_milliseconds(segment.end));
    append_tsv_field(row, tidy(segment.text));
    sink(row + '\n');
  }
}

void write_srt(const Transcript& transcript, const WriterOptions& options, const TextSink& sink) {
  int64_t number = 0;
  make_cues(transcript, options, append_srt_text, [&](const Cue& cue) {
    sink(fmt::format("{}\n{} --> {}\n{}\n\n", ++number, format_time(cue.start, ','),
                     format_time(cue.end, ','), cue.text));
  });
}

std::string vtt_time(int64_t milliseconds) {
  const std::string time = format_time(milliseconds);
  return time.starts_with("00:") ? time.substr(3) : time;
}

void write_vtt(const Transcript& transcript, const WriterOptions& options, const TextSink& sink) {
  sink("WEBVTT\n\n");
  make_cues(transcript, options, append_vtt_text, [&](const Cue& cue) {
    sink(fmt::format("{} --> {}\n{}\n\n", vtt_time(cue.start), vtt_time(cue.end), cue.text));
  });
}

// JSON is spelled as Python's json.dump spells it, which no setting of the JSON library gives.

std::string json(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true,
                                   nlohmann::json::error_handler_t::replace);
}

std::string json(std::integral auto number) { return std::to_string(number); }

std::string json(std::floating_point auto number) {
  if (!std::isfinite(number)) return "null";
  const std::string shortest = fmt::format("{}", number);
  return shortest.find_first_of(".e") == std::string::npos ? shortest + ".0" : shortest;
}

std::string json(const Word& word);

template <class Item>
std::string json(const std::optional<Item>& item) {
  return item ? json(*item) : "";
}

template <class Item>
std::string json(const std::vector<Item>& items) {
  std::string list;
  for (const Item& item : items) list += (list.empty() ? "" : ", ") + json(item);
  return '[' + list + ']';
}

/// What goes between the braces.
std::string json_fields(const auto& record, bool with_words, bool with_token_logprobs) {
  std::string fields;
  for_each_field(record, [&](const Field& field, const auto& member) {
    if (field.shown == Field::Shown::with_words && !with_words) return;
    if (field.shown == Field::Shown::with_token_logprobs && !with_token_logprobs) return;
    const std::string value = json(member);
    if (value.empty() || (field.shown == Field::Shown::unless_empty && value == R"("")")) return;
    fields += fmt::format(R"({}"{}": {})", fields.empty() ? "" : ", ", field.json_name, value);
  });
  return fields;
}

std::string json(const Word& word) { return '{' + json_fields(word, false, false) + '}'; }

void write_json(const Transcript& transcript, const WriterOptions& options, const TextSink& sink) {
  sink(R"({"text": )");
  sink(json(transcript.text));
  sink(R"(, "segments": [)");
  for (size_t id = 0; id < transcript.segments.size(); ++id) {
    sink(fmt::format(
        R"({}{{"id": {}, {}}})", id > 0 ? ", " : "", id,
        json_fields(transcript.segments[id], transcript.has_words, options.token_logprobs)));
  }
  sink(fmt::format(R"(], "language": {}}})", json(transcript.language)));
}

}  // namespace

Format format_named(std::string_view name) {
  const auto found = std::ranges::find(kFormatNames, name);
  if (found == kFormatNames.end()) {
    fail(ErrorKind::invalid_argument, "format: expected one of {}, got '{}'",
         fmt::join(kFormatNames, ", "), name);
  }
  return static_cast<Format>(found - kFormatNames.begin());
}

void write_in_pieces(const Transcript& transcript, Format format, const WriterOptions& options,
                     const TextSink& sink) {
  validate(options);
  switch (format) {
    case Format::txt:
      return write_txt(transcript, sink);
    case Format::vtt:
      return write_vtt(transcript, options, sink);
    case Format::srt:
      return write_srt(transcript, options, sink);
    case Format::tsv:
      return write_tsv(transcript, sink);
    case Format::json:
      return write_json(transcript, options, sink);
  }
}

std::string format_transcript(const Transcript& transcript, Format format,
                              const WriterOptions& options) {
  std::string document;
  write_in_pieces(transcript, format, options, [&](std::string_view piece) { document += piece; });
  return document;
}

}  // namespace melisma
