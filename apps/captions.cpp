#include "captions.h"

#include <nlohmann/json.hpp>

#include "display.h"
#include "melisma/text.h"

namespace melisma::cli {
namespace {

std::string json_line(const char* type, const Segment& segment) {
  using Object = nlohmann::ordered_json;
  Object line = {{"type", type},
                 {"text", segment.text},
                 {"start", segment.start},
                 {"end", segment.end},
                 {"words", Object::array()}};
  for (const Word& word : segment.words) {
    Object& object = line["words"].emplace_back();
    for_each_field(word, [&](const Field& field, const auto& value) {
      if (field.shown == Field::Shown::always) object[field.json_name] = value;
    });
  }
  if (!segment.language.empty()) line["language"] = segment.language;
  if (segment.track) line["track"] = *segment.track;
  if (segment.channel) line["channel"] = *segment.channel;
  return line.dump() + '\n';
}

}  // namespace

Captions::Captions(Console& console, Style style) : console_(console), style_(style) {}

std::error_code Captions::show(const StreamEvent& event) {
  using enum StreamEvent::Kind;
  if (style_ == Style::none) return {};
  if (style_ == Style::text) return show_text(event);
  if (event.kind != partial && event.kind != final) return {};
  return console_.print(json_line(event.kind == final ? "final" : "partial", event.segment));
}

std::error_code Captions::show_text(const StreamEvent& event) {
  using enum StreamEvent::Kind;
  if (event.kind != partial && event.kind != final && event.kind != segment) return {};
  Line& line = lines_[{event.segment.track, event.segment.channel}];
  std::vector<std::string>& words = line.final_words;
  if (event.kind == segment) {
    words.erase(words.begin(),
                words.begin() + std::min(std::ssize(words), std::ssize(event.segment.words)));
  } else if (event.kind == final) {
    for (const Word& word : event.segment.words) words.push_back(word.text);
    line.tail.clear();
  } else {
    line.tail = event.segment.text;
  }
  std::string settled;
  for (const std::string& word : words) settled += word;
  console_.caption(settled, line.tail);
  return event.kind == segment ? console_.print(segment_line(event.segment)) : std::error_code();
}

}  // namespace melisma::cli
