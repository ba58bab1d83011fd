#include "text/writers.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "core/fail.h"

namespace melisma {
namespace {

void write_txt(const Transcript& transcript, const TextSink& sink) {
  for (const Segment& segment : transcript.segments)
    sink(label_of(segment.speaker) + tidy(segment.text) + '\n');
}

void write_tsv(const Transcript& transcript, const TextSink& sink) {
  const bool has_speakers = std::ranges::any_of(
      transcript.segments, [](const Segment& segment) { return !segment.speaker.empty(); });
  sink(has_speakers ? "start\tend\ttext\tspeaker\n" : "start\tend\ttext\n");
  for (const Segment& segment : transcript.segments) {
    std::string row =
        fmt::format("{}\t{}\t", to_milliseconds(segment.start), to_milliseconds(segment.end));
    append_tsv_field(row, tidy(segment.text));
    if (has_speakers) append_tsv_field(row += '\t', tidy(segment.speaker));
    sink(row + '\n');
  }
}

/// RTTM has no quoting, and its readers split at any of Unicode's spaces.
std::string rttm_field(std::string_view text) {
  std::string field;
  const std::string line = tidy(text);
  for (std::string_view rest = line; !rest.empty();) {
    const size_t spaces = rest.size() - strip_start(rest).size();
    field += spaces > 0 ? '_' : rest[0];
    rest.remove_prefix(std::max<size_t>(1, spaces));
  }
  return field.empty() ? "<NA>" : field;
}

void write_rttm(const Transcript& transcript, std::string_view recording, const TextSink& sink) {
  for (const Turn& turn : transcript.turns) {
    sink(fmt::format("SPEAKER {} 1 {:.3f} {:.3f} <NA> <NA> {} <NA> <NA>\n", rttm_field(recording),
                     turn.start, turn.end - turn.start, rttm_field(turn.speaker)));
  }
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

std::string json(const WordTime& word) {
  const auto& [text, start, end] = word;
  return fmt::format("[{}, {}, {}]", json(text), json(start), json(end));
}

std::string json(const Word& word);
std::string json(const Turn& turn);
std::string json(const WrittenCue& cue);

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
    const bool needs_content =
        field.shown == Field::Shown::unless_empty || field.shown == Field::Shown::with_speakers;
    if (value.empty() || (needs_content && (value == R"("")" || value == "[]"))) return;
    fields += fmt::format(R"({}"{}": {})", fields.empty() ? "" : ", ", field.json_name, value);
  });
  return fields;
}

std::string json(const Word& word) { return '{' + json_fields(word, false, false) + '}'; }
std::string json(const Turn& turn) { return '{' + json_fields(turn, false, false) + '}'; }
std::string json(const WrittenCue& cue) { return '{' + json_fields(cue, false, false) + '}'; }

void write_json(const Transcript& transcript, const WriterOptions& options, const TextSink& sink) {
  sink(R"({"text": )");
  sink(json(transcript.text));
  sink(R"(, "segments": [)");
  for (size_t id = 0; id < transcript.segments.size(); ++id) {
    sink(fmt::format(
        R"({}{{"id": {}, {}}})", id > 0 ? ", " : "", id,
        json_fields(transcript.segments[id], transcript.has_words, options.token_logprobs)));
  }
  sink(R"(], "language": )" + json(transcript.language));
  if (transcript.duration > 0) {
    sink(fmt::format(R"(, "language_probability": {}, "duration": {})",
                     json(transcript.language_probability), json(transcript.duration)));
  }
  if (!transcript.turns.empty()) sink(R"(, "turns": )" + json(transcript.turns));
  sink(transcript.layout == Layout::lines ? R"(, "layout": "lines"})" : "}");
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
                     const TextSink& sink, std::string_view recording) {
  validate(options);
  switch (format) {
    case Format::txt:
      return write_txt(transcript, sink);
    case Format::vtt:
    case Format::srt:
    case Format::lrc:
    case Format::ass:
      return write_subtitles(transcript, format, options, sink);
    case Format::tsv:
      return write_tsv(transcript, sink);
    case Format::json:
      return write_json(transcript, options, sink);
    case Format::rttm:
      return write_rttm(transcript, recording, sink);
  }
}

std::string format_transcript(const Transcript& transcript, Format format,
                              const WriterOptions& options) {
  std::string document;
  write_in_pieces(transcript, format, options, [&](std::string_view piece) { document += piece; });
  return document;
}

}  // namespace melisma
