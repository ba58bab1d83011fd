#include "text/writers.h"

#include <nlohmann/json.hpp>

#include <cmath>

#include "core/fail.h"
#include "text/cues.h"
#include "text/transcript_text.h"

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

std::string json(int32_t number) { return std::to_string(number); }

std::string json(std::floating_point auto number) {
  if (!std::isfinite(number)) return "null";
  const std::string shortest = fmt::format("{}", number);
  return shortest.find_first_of(".e") == std::string::npos ? shortest + ".0" : shortest;
}

std::string json(const Word& word) {
  return fmt::format(R"({{"word": {}, "start": {}, "end": {}, "probability": {}}})",
                     json(word.text), json(word.start), json(word.end), json(word.probability));
}

template <class Item>
std::string json(const std::vector<Item>& items) {
  std::string list;
  for (const Item& item : items) list += (list.empty() ? "" : ", ") + json(item);
  return '[' + list + ']';
}

void write_json(const Transcript& transcript, const WriterOptions& options, const TextSink& sink) {
  sink(R"({"text": )");
  sink(json(transcript.text));
  sink(R"(, "segments": [)");
  for (size_t id = 0; id < transcript.segments.size(); ++id) {
    const Segment& segment = transcript.segments[id];
    if (id > 0) sink(", ");
    sink(fmt::format(R"({{"id": {}, "seek": {}, "start": {}, "end": {}, "text": {}, "tokens": {})",
                     id, segment.seek, json(segment.start), json(segment.end), json(segment.text),
                     json(segment.tokens)));
    sink(fmt::format(
        R"(, "temperature": {}, "avg_logprob": {}, "compression_ratio": {}, "no_speech_prob": {})",
        json(segment.temperature), json(segment.avg_logprob), json(segment.compression_ratio),
        json(segment.no_speech_prob)));
    if (!segment.language.empty()) sink(R"(, "language": )" + json(segment.language));
    if (segment.track) sink(R"(, "track": )" + json(*segment.track));
    if (segment.channel) sink(R"(, "channel": )" + json(*segment.channel));
    if (transcript.has_words) sink(R"(, "words": )" + json(segment.words));
    if (options.token_logprobs) sink(R"(, "token_logprobs": )" + json(segment.token_logprobs));
    sink("}");
  }
  sink(fmt::format(R"(], "language": {}}})", json(transcript.language)));
}

}  // namespace

void write_in_pieces(const Transcript& transcript, Format format, const WriterOptions& options,
                     const TextSink& sink) {
  if (options.max_line_width < 0 || options.max_line_count < 0 || options.max_words_per_line < 0) {
    fail(ErrorKind::invalid_argument,
         "max_line_width ({}), max_line_count ({}) and max_words_per_line ({}) cannot be negative",
         options.max_line_width, options.max_line_count, options.max_words_per_line);
  }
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
