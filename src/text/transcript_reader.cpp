// A transcript from the JSON that any version wrote, or openai/whisper.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/fail.h"
#include "text/decoding.h"
#include "text/letters.h"
#include "text/writers.h"

namespace melisma {
namespace {

using Json = nlohmann::json;

constexpr int kDeepestJson = 32;
constexpr double kLatestTime = 1e9;
/// openai/whisper lets a first or last word reach so many seconds outside its segment.
constexpr double kWordOverhang = 0.71;

/// With null for Python's NaN and Infinity, which are not JSON.
std::string standard_json(std::string_view text, const std::string& name) {
  std::string result;
  bool is_in_string = false;
  for (int depth = 0; !text.empty();) {
    size_t size = is_in_string && text[0] == '\\' ? std::min<size_t>(2, text.size()) : 1;
    std::string_view piece = text.substr(0, size);
    if (text[0] == '"') is_in_string = !is_in_string;
    if (!is_in_string) {
      depth += text[0] == '[' || text[0] == '{' ? 1 : text[0] == ']' || text[0] == '}' ? -1 : 0;
      if (depth > kDeepestJson)
        fail(ErrorKind::text, "{}: is nested over {} deep", name, kDeepestJson);
      for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
        if (text.starts_with(word)) std::tie(piece, size) = std::pair("null", word.size());
      }
    }
    result += piece;
    text.remove_prefix(size);
  }
  return result;
}

template <class Type>
concept HasFields = requires(Type& record) { for_each_field(record, [](const Field&, auto&) {}); };

class TranscriptReader {
 public:
  TranscriptReader(const std::string& name, const WarningHandler& warn)
      : name_(name), warn_(warn) {}

  Transcript read(const Json& json) {
    if (!json.is_object() || !json.contains("segments"))
      fail(ErrorKind::text, "{}: is not a transcript: it has no \"segments\"", name_);
    Transcript transcript{.layout = Layout::broadcast};
    std::string layout;
    read_member(json, "text", transcript.text);
    read_member(json, "language", transcript.language);
    read_member(json, "language_probability", transcript.language_probability);
    read_member(json, "duration", transcript.duration);
    read_member(json, "layout", layout);
    read_member(json, "segments", transcript.segments);
    read_member(json, "turns", transcript.turns);
    transcript.language = language_code(transcript.language).value_or(transcript.language);
    if (layout == "lines") transcript.layout = Layout::lines;
    transcript.has_words = std::ranges::any_of(
        json["segments"], [](const Json& segment) { return segment.contains("words"); });
    follow_corrections(transcript);
    return transcript;
  }

 private:
  [[noreturn]] void reject(std::string_view cause) const {
    fail(ErrorKind::text, "{}: {}: {}", name_, place_.substr(1), cause);
  }

  void read_member(const Json& object, const char* key, auto& member, bool is_required = false) {
    const size_t size = place_.size();
    place_.append(".").append(key);
    const auto found = object.find(key);
    if (found != object.end() && (is_required || !found->is_null())) {
      read_value(*found, member);
    } else if (is_required) {
      reject("is missing");
    } else if constexpr (std::is_floating_point_v<std::remove_reference_t<decltype(member)>>) {
      if (found != object.end()) member = NAN;
    }
    place_.resize(size);
  }

  void read_value(const Json& json, std::string& text) const {
    if (!json.is_string()) reject("expected text");
    text = json.get<std::string>();
  }

  template <std::floating_point Number>
  void read_value(const Json& json, Number& number) const {
    if (!json.is_number() && !json.is_null()) reject("expected a number");
    number = json.is_null() ? NAN : json.get<Number>();
  }

  void read_value(const Json& json, std::integral auto& number) const {
    const double value = json.is_number() ? json.get<double>() : NAN;
    const auto most =
        static_cast<double>(std::numeric_limits<std::remove_reference_t<decltype(number)>>::max());
    if (value != std::trunc(value) || std::abs(value) >= most) reject("expected a whole number");
    json.get_to(number);
  }

  void read_value(const Json& json, WordTime& word) const {
    if (!json.is_array() || json.size() != 3) reject("expected a word, its start and its end");
    auto& [text, start, end] = word;
    read_value(json[0], text);
    read_value(json[1], start);
    read_value(json[2], end);
    check_times(start, end);
  }

  template <class Item>
  void read_value(const Json& json, std::optional<Item>& item) {
    read_value(json, item.emplace());
  }

  template <class Item>
  void read_value(const Json& json, std::vector<Item>& items) {
    if (!json.is_array()) reject("expected a list");
    const size_t size = place_.size();
    for (const Json& item : json) {
      fmt::format_to(std::back_inserter(place_), "[{}]", items.size());
      read_value(item, items.emplace_back());
      place_.resize(size);
    }
  }

  void read_value(const Json& json, HasFields auto& record) {
    if (!json.is_object()) reject("expected an object");
    for_each_field(record, [&](const Field& field, auto& member) {
      const std::string_view name = field.name;
      read_member(json, field.json_name, member,
                  name == "text" || name == "start" || name == "end");
    });
    if constexpr (requires { record.start; }) check_times(record.start, record.end);
  }

  void check_times(double start, double end) const {
    if (!(start >= 0 && start <= kLatestTime && end >= 0 && end <= kLatestTime))
      reject("expected times in seconds, from 0");
    if (end < start - kWordOverhang) reject("it ends before it starts");
  }

  /// The text stands up to three times. The segments' counts, and the others follow it.
  void follow_corrections(Transcript& transcript) const {
    const std::u32string stated = letters_of(transcript.text);
    std::u32string of_segments;
    std::string text;
    bool words_differ = false;
    bool is_corrected = false;
    for (Segment& segment : transcript.segments) {
      std::string of_words;
      for (const Word& word : segment.words) of_words += word.text;
      for (const WordTime& word : segment.word_times) of_words += std::get<std::string>(word);
      const std::u32string letters = letters_of(segment.text);
      const bool differs = !of_words.empty() && letters_of(of_words) != letters;
      is_corrected |= differs;
      words_differ |= differs && !segment.words.empty();
      of_segments += letters;
      text += (transcript.layout == Layout::lines && !text.empty() ? "\n" : "") + segment.text;
      if (segment.language.empty()) segment.language = transcript.language;
      if (segment.words.empty()) continue;
      const auto before = [&](double own, double overhang) {
        const bool is_edited = !segment.cue && (overhang < -0.005 || overhang > kWordOverhang);
        return is_edited ? NAN : own;
      };
      follow_edits(segment, of_words,
                   before(segment.start, segment.start - segment.words.front().start),
                   before(segment.end, segment.words.back().end - segment.end));
    }
    const bool whole_differs = !stated.empty() && stated != of_segments;
    if (warn_ && (whole_differs ? !is_corrected : words_differ)) {
      warn_(fmt::format("{}: the segments' \"text\" is used, though {}", name_,
                        words_differ ? "their words differ" : "the whole \"text\" differs"));
    }
    if (stated != of_segments) transcript.text = std::move(text);
  }

  const std::string& name_;
  const WarningHandler& warn_;
  std::string place_;  // Such as `.segments[3].start`.
};

}  // namespace

Transcript parse_transcript(std::string_view json, const std::string& name,
                            const WarningHandler& warn) {
  if (json.size() > kMaxTranscriptBytes)
    fail(ErrorKind::text, "{}: is over the limit of {} MiB", name, kMaxTranscriptBytes >> 20);
  const std::string text = standard_json(decode_text(json, name, {}, warn), name);
  try {
    return TranscriptReader(name, warn).read(Json::parse(text));
  } catch (const Json::parse_error& error) {
    const auto read = std::string_view(text).substr(0, error.byte - 1);
    constexpr size_t kShown = 20;  // On each side.
    fail(ErrorKind::text, "{}: line {}: is not JSON, near '{}'", name,
         std::ranges::count(read, '\n') + 1,
         strip(on_one_line(text.substr(read.size() - std::min(read.size(), kShown), 2 * kShown))));
  } catch (const Json::out_of_range&) {
    fail(ErrorKind::text, "{}: has a number that is too large", name);
  }
}

}  // namespace melisma
