#include "replies.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cmath>

#include "melisma/writers.h"
#include "text/languages.h"
#include "text/transcript_text.h"
#include "text/utf8.h"

namespace melisma::serve {
namespace {

using Json = nlohmann::json;
using Segments = std::span<const Segment>;

constexpr const char* kPlainText = "text/plain; charset=utf-8";
/// The encoder's positions stand in for the input tokens of a stream's usage.
constexpr int kPositionsPerSecond = 50;
/// Proxies refuse a response whose headers pass 4 KiB, and a long recording may have many warnings.
constexpr size_t kMaxWarningHeaderBytes = 3000;

/// Messages quote what clients sent, which need not be UTF-8.
std::string dump(const Json& json, bool ascii = false) {
  return json.dump(-1, ' ', ascii, Json::error_handler_t::replace);
}

Response json_response(const Json& json, int status = 200) {
  return {status, "application/json", dump(json)};
}

std::string event(const Json& json) { return "data: " + dump(json) + "\n\n"; }

Json error_json(const ApiError& error) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  const char* type = error.status >= 500   ? "server_error"
                     : error.status == 429 ? "rate_limit_error"
                                           : "invalid_request_error";
  return {{"error",
           {{"message", error.what()},
            {"type", type},
            {"param", or_null(error.param)},
            {"code", or_null(error.code)}}}};
}

Json model_json(const std::string& id, int64_t created) {
  return {{"id", id}, {"object", "model"}, {"created", created}, {"owned_by", "melisma"}};
}

int64_t round_up(double number) { return static_cast<int64_t>(std::ceil(number)); }

Json languages_of(const Transcript& transcript) {
  Json list = Json::array();
  for (const std::string& code : spoken_languages(transcript)) {
    list.push_back(Json::object({{"code", code}}));
  }
  return list;
}

void add_origin(Json& json, const Segment& segment) {
  if (segment.track) json["track"] = *segment.track;
  if (segment.channel) json["channel"] = *segment.channel;
}

Json segment_list(Segments segments, size_t first_id) {
  Json list = Json::array();
  for (const Segment& segment : segments) {
    list.push_back({{"id", first_id + list.size()},
                    {"seek", segment.seek},
                    {"start", segment.start},
                    {"end", segment.end},
                    {"text", segment.text},
                    {"tokens", segment.tokens},
                    {"temperature", segment.temperature},
                    {"avg_logprob", segment.avg_logprob},
                    {"compression_ratio", segment.compression_ratio},
                    {"no_speech_prob", segment.no_speech_prob},
                    {"language", segment.language}});
    add_origin(list.back(), segment);
  }
  return list;
}

Json word_list(Segments segments) {
  Json list = Json::array();
  for (const Segment& segment : segments) {
    for (const Word& word : segment.words) {
      list.push_back({{"word", strip(word.text)}, {"start", word.start}, {"end", word.end}});
      add_origin(list.back(), segment);
    }
  }
  return list;
}

Json logprob_list(Segments segments, const Model& model) {
  Json list = Json::array();
  for (const Segment& segment : segments) {
    for (size_t i = 0; i < segment.tokens.size(); ++i) {
      const std::string bytes = model.token_bytes(segment.tokens[i]);
      list.push_back({{"token", replace_invalid_utf8(bytes)},
                      {"logprob", segment.token_logprobs[i]},
                      {"bytes", std::vector<uint8_t>(bytes.begin(), bytes.end())}});
    }
  }
  return list;
}

/// Adds the lists that the order asks for.
void add_lists(Json& json, Segments segments, size_t first_id, const Order& order,
               const Model& model) {
  if (order.wants_logprobs) json["logprobs"] = logprob_list(segments, model);
  if (order.format != ResponseFormat::verbose_json) return;
  if (order.wants_segments) json["segments"] = segment_list(segments, first_id);
  if (order.options.word_timestamps) json["words"] = word_list(segments);
}

Json transcript_json(const Transcript& transcript, const Order& order, const Model& model) {
  const bool translates = order.options.task == Task::translate;
  Json json = {{"text", strip(transcript.text)}};
  if (!translates)
    json["usage"] = {{"type", "duration"}, {"seconds", round_up(transcript.duration)}};
  if (order.format == ResponseFormat::verbose_json) {
    json["task"] = translates ? "translate" : "transcribe";
    json["language"] = kLanguages[*find_language(translates ? "en" : transcript.language)].name;
    json["duration"] = transcript.duration;
  } else if (!translates) {
    json["languages"] = languages_of(transcript);
  }
  add_lists(json, transcript.segments, 0, order, model);
  return json;
}

std::string warning_header(std::span<const std::string> warnings) {
  Json list = Json::array();
  for (const std::string& warning : warnings) {
    list.push_back(warning);
    if (dump(list, /*ascii=*/true).size() <= kMaxWarningHeaderBytes) continue;
    list.back() = fmt::format("and {} more", warnings.size() - list.size() + 1);
    break;
  }
  return dump(list, /*ascii=*/true);
}

Response formatted(const Transcript& transcript, const Order& order, const Model& model) {
  switch (order.format) {
    case ResponseFormat::text:
      return {200, kPlainText, std::string(strip(transcript.text)) + '\n'};
    case ResponseFormat::srt:
      return {200, kPlainText, format_transcript(transcript, Format::srt)};
    case ResponseFormat::vtt:
      return {200, "text/vtt; charset=utf-8", format_transcript(transcript, Format::vtt)};
    default:
      return json_response(transcript_json(transcript, order, model));
  }
}

}  // namespace

Response error_response(const ApiError& error) {
  Response response = json_response(error_json(error), error.status);
  if (error.status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (error.status == 429 || error.status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

std::string error_event(const ApiError& error) { return event(error_json(error)); }

Response model_response(const std::string& id, int64_t created) {
  return json_response(model_json(id, created));
}

Response model_list_response(std::span<const std::string> ids, int64_t created) {
  Json list = Json::array();
  for (const std::string& id : ids) list.push_back(model_json(id, created));
  return json_response({{"object", "list"}, {"data", list}});
}

Response Replies::whole(const Transcript& transcript) const {
  Response response = formatted(transcript, order_, model_);
  if (!warnings_.empty()) {
    response.headers.emplace_back("Melisma-Warnings", warning_header(warnings_));
  }
  return response;
}

std::string Replies::delta_event(const Segment& segment) {
  const std::string_view text = segment.text;
  Json json = {{"type", "transcript.text.delta"},
               {"delta", segments_sent_ == 0 ? strip_start(text) : text}};
  add_lists(json, {&segment, 1}, segments_sent_++, order_, model_);
  return event(json);
}

std::string Replies::done_event(const Transcript& transcript) const {
  const int64_t input = round_up(transcript.duration * kPositionsPerSecond);
  int64_t output = 0;
  for (const Segment& segment : transcript.segments) output += std::ssize(segment.tokens);
  Json json = {{"type", "transcript.text.done"},
               {"text", strip(transcript.text)},
               {"languages", languages_of(transcript)},
               {"usage",
                {{"type", "tokens"},
                 {"input_tokens", input},
                 {"output_tokens", output},
                 {"total_tokens", input + output}}}};
  if (order_.format == ResponseFormat::verbose_json) {
    json["duration"] = transcript.duration;
    json["srt"] = format_transcript(transcript, Format::srt);
    json["vtt"] = format_transcript(transcript, Format::vtt);
  } else {
    add_lists(json, transcript.segments, 0, order_, model_);
  }
  if (!warnings_.empty()) json["warnings"] = warnings_;
  return event(json) + "data: [DONE]\n\n";
}

}  // namespace melisma::serve
