#include "replies.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "melisma/text.h"
#include "melisma/writers.h"

namespace melisma::serve {
namespace {

using Segments = std::span<const Segment>;

constexpr const char* kPlainText = "text/plain; charset=utf-8";
/// The encoder's positions stand in for the input tokens of a stream's usage.
constexpr int kPositionsPerSecond = 50;
/// Proxies refuse a response whose headers pass 4 KiB, and a long recording may have many warnings.
constexpr size_t kMaxWarningHeaderBytes = 3000;

Response json_response(const Json& json, int status = 200) {
  return {status, "application/json", dump(json)};
}

std::string event(const Json& json) { return "data: " + dump(json) + "\n\n"; }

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

void put(Json& json, const char* key, const auto& value) { json[key] = value; }

template <class Value>
void put(Json& json, const char* key, const std::optional<Value>& value) {
  if (value) json[key] = *value;
}

Json served_fields(const auto& record) {
  Json json;
  for_each_field(record, [&](const Field& field, const auto& member) {
    // Words have a list of their own, and only an aligned segment has a cue.
    using Member = std::remove_cvref_t<decltype(member)>;
    if constexpr (!std::is_same_v<Member, std::vector<Word>> &&
                  !std::is_same_v<Member, std::optional<WrittenCue>>) {
      if (field.is_served &&
          (field.shown != Field::Shown::with_speakers || !record.speaker.empty()))
        put(json, field.json_name, member);
    }
  });
  return json;
}

Json segment_list(Segments segments, size_t first_id) {
  Json list = Json::array();
  for (const Segment& segment : segments) {
    Json json = served_fields(segment);
    json["id"] = first_id + list.size();
    list.push_back(std::move(json));
  }
  return list;
}

Json word_list(Segments segments) {
  Json list = Json::array();
  for (const Segment& segment : segments) {
    for (const Word& word : segment.words) {
      Json json = served_fields(word);
      json["word"] = strip(word.text);
      put(json, "track", segment.track);
      put(json, "channel", segment.channel);
      list.push_back(std::move(json));
    }
  }
  return list;
}

/// Adds the lists that the request asks for.
void add_lists(Json& json, Segments segments, size_t first_id, const TranscriptRequest& request,
               const Model& model) {
  if (request.wants_logprobs) json["logprobs"] = logprob_list(segments, model);
  if (request.format != ResponseFormat::verbose_json) return;
  if (request.wants_segments) json["segments"] = segment_list(segments, first_id);
  if (request.options.word_timestamps) json["words"] = word_list(segments);
}

Json transcript_json(const Transcript& transcript, const TranscriptRequest& request,
                     const Model& model) {
  const bool translates = request.options.task == Task::translate;
  Json json = {{"text", strip(transcript.text)}};
  if (!translates)
    json["usage"] = {{"type", "duration"}, {"seconds", round_up(transcript.duration)}};
  if (request.format == ResponseFormat::verbose_json) {
    json["task"] = translates ? "translate" : "transcribe";
    json["language"] = language_name(translates ? "en" : transcript.language).value_or("");
    json["duration"] = transcript.duration;
  } else if (!translates) {
    json["languages"] = languages_of(transcript);
  }
  add_lists(json, transcript.segments, 0, request, model);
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

/// The writer's warning goes after the others.
Response formatted(const Transcript& transcript, const TranscriptRequest& request,
                   const Model& model, std::vector<std::string>& warnings) {
  if (const std::optional<Format> format = request.subtitles()) {
    WriterOptions layout = request.layout;
    layout.on_warning = [&](const std::string& line) { warnings.push_back(line); };
    return {200, format == Format::vtt ? "text/vtt; charset=utf-8" : kPlainText,
            format_transcript(transcript, *format, layout)};
  }
  if (request.format == ResponseFormat::text)
    return {200, kPlainText, std::string(strip(transcript.text)) + '\n'};
  return json_response(transcript_json(transcript, request, model));
}

ApiError current_failure() {
  try {
    throw;
  } catch (const ApiError& error) {
    return error;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::audio) return {400, error.what(), "file", "invalid_audio"};
    if (error.kind() == ErrorKind::cancelled) return {kHungUp, error.what()};
    return {error.kind() == ErrorKind::invalid_argument ? 400 : 500, error.what()};
  } catch (const std::exception& error) {
    return {500, error.what()};
  } catch (...) {
    return {500, "an exception of an unknown type"};
  }
}

}  // namespace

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

ApiError report_failure(cli::Console& console) {
  ApiError error = current_failure();
  if (error.status == 500) console.error(error.what());
  return error;
}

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

std::string Replies::label_of(const std::string& speaker) {
  const auto is_known = [&](const std::string& name) {
    return std::ranges::count(request_.options.speakers.voices, name, &Voice::name) > 0;
  };
  if (is_known(speaker)) return speaker;
  std::string& label = labels_[speaker];
  while (label.empty() || is_known(label)) {  // A to Z, and then AA.
    label.clear();
    for (int rest = ++letters_used_; rest-- > 0; rest /= 26)
      label.insert(label.begin(), static_cast<char>('A' + rest % 26));
  }
  return label;
}

Json Replies::diarized(const Segment& segment) {
  return {{"type", "transcript.text.segment"},
          {"id", fmt::format("seg_{}", segments_sent_++)},
          {"start", segment.start},
          {"end", segment.end},
          {"text", strip(segment.text)},
          {"speaker", label_of(segment.speaker)}};
}

Json Replies::diarized(const Transcript& transcript) {
  Json json = transcript_json(transcript, request_, model_);
  json["task"] = request_.options.task == Task::translate ? "translate" : "transcribe";
  json["duration"] = transcript.duration;
  json["segments"] = Json::array();
  for (const Segment& segment : transcript.segments) json["segments"].push_back(diarized(segment));
  return json;
}

Response Replies::whole(const Transcript& transcript) {
  Response response = request_.format == ResponseFormat::diarized_json
                          ? json_response(diarized(transcript))
                          : formatted(transcript, request_, model_, warnings_);
  if (!warnings_.empty()) {
    response.headers.emplace_back("Melisma-Warnings", warning_header(warnings_));
  }
  return response;
}

std::string Replies::delta_event(const Segment& segment) {
  const std::string_view text = segment.text;
  Json json = {{"type", "transcript.text.delta"},
               {"delta", segments_sent_ == 0 ? strip_start(text) : text}};
  if (request_.format == ResponseFormat::diarized_json) {
    const Json whole = diarized(segment);
    json["segment_id"] = whole["id"];
    return event(json) + event(whole);
  }
  add_lists(json, {&segment, 1}, segments_sent_++, request_, model_);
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
  if (request_.format == ResponseFormat::verbose_json) {
    json["duration"] = transcript.duration;
    for (const char* name : {"srt", "vtt", "lrc", "ass"})
      json[name] = format_transcript(transcript, format_named(name), request_.layout);
  } else {
    add_lists(json, transcript.segments, 0, request_, model_);
  }
  if (!warnings_.empty()) json["warnings"] = warnings_;
  return event(json) + "data: [DONE]\n\n";
}

}  // namespace melisma::serve
