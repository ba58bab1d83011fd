#include "options/rows.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sstream>

#include "melisma/text.h"

namespace melisma {
namespace {

using Numbers = std::vector<double>;
using Texts = std::vector<std::string>;

/// A caller cannot tell what an empty list is a list of.
bool is_nothing(const OptionValue& value) {
  return value == OptionValue() || value == OptionValue(Numbers()) || value == OptionValue(Texts());
}

std::string describe_limits(const Option::Limits& limits) {
  if (std::isinf(limits.least)) return {};
  if (std::isinf(limits.most)) return fmt::format(" from {}", limits.least);
  return fmt::format(" from {} to {}", limits.least, limits.most);
}

}  // namespace

OptionValue Binding<std::vector<Clip>>::value(const std::vector<Clip>& clips) {
  Numbers times;
  for (const Clip& clip : clips) {
    times.push_back(clip.start);
    if (clip.end) times.push_back(*clip.end);
  }
  return times;
}

bool Binding<std::vector<Clip>>::convert(const OptionValue& value, std::vector<Clip>& clips) {
  Numbers times;
  if (!Binding<Numbers>::convert(value, times)) return false;
  for (size_t start = 0; start < times.size(); start += 2) {
    clips.push_back({times[start]});
    if (start + 1 < times.size()) clips.back().end = times[start + 1];
  }
  return true;
}

bool Binding<Texts>::convert(const OptionValue& value, Texts& names) {
  if (const auto* list = std::get_if<Texts>(&value)) {
    names = *list;
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    std::istringstream items(*text);
    for (std::string item; std::getline(items, item, ',');) names.emplace_back(strip(item));
  } else {
    return is_nothing(value);
  }
  return true;
}

OptionValue Binding<std::vector<Voice>>::value(const std::vector<Voice>& voices) {
  Texts texts;
  for (const Voice& voice : voices) texts.push_back(voice.name + '=' + voice.file.string());
  return texts;
}

bool Binding<std::vector<Voice>>::convert(const OptionValue& value, std::vector<Voice>& voices) {
  Texts texts;
  if (!Binding<Texts>::convert(value, texts)) return false;
  for (const std::string& text : texts) {
    const size_t equals = text.find('=');
    if (equals == std::string::npos || equals + 1 == text.size()) return false;
    voices.push_back({.name = text.substr(0, equals), .file = text.substr(equals + 1)});
  }
  return true;
}

Option& as_phrases(Option& row) {
  row.type = Option::Type::phrases;
  row.set = [set = row.set](const OptionValue& value) {
    if (is_nothing(value)) return set({});
    const auto* list = std::get_if<Texts>(&value);
    return list != nullptr ? set(fmt::to_string(fmt::join(*list, ", "))) : set(value);
  };
  return row;
}

Option& as_label(Option& row) {
  row.type = Option::Type::label;
  row.set = [set = row.set](const OptionValue& value) {
    uint16_t number = 0;
    return Binding<uint16_t>::convert(value, number) ? set(std::to_string(number)) : set(value);
  };
  return row;
}

Option& Rows::begin_row(Text name, Text placeholder, Text help) {
  Option& row = rows_.emplace_back();
  row.name = name;
  row.topic = topic_;
  row.placeholder = placeholder;
  row.help = help;
  return row;
}

std::optional<double> Option::outlier() const {
  Numbers numbers;
  if (!Binding<Numbers>::convert(get(), numbers)) return {};
  for (const double number : numbers) {
    if (!(number >= limits.least && number <= limits.most)) return number;  // NaN too.
  }
  return {};
}

std::string Option::describe_type() const {
  const std::string range = describe_limits(limits);
  const char* or_none = takes_none ? ", or none" : "";
  switch (type) {
    case Type::boolean:
      return fmt::format("true (1) or false (0){}", or_none);
    case Type::integer:
      return "a whole number" + range + or_none;
    case Type::number:
      return "a number" + range + or_none;
    case Type::choice:
      return fmt::format("one of {}", fmt::join(choices, ", "));
    case Type::integers:
      return "whole numbers" + range;
    case Type::numbers:
      return "numbers" + range;
    case Type::spans:
      return "pairs of numbers" + range;
    case Type::names:
      return "one name or several";
    case Type::assignments:
      return "NAME=FILE, or several";
    case Type::label:
      return "text, or a whole number from 0";
    case Type::text:
    case Type::phrases:
      break;
  }
  return "text";
}

std::string Option::describe_value() const {
  const OptionValue value = get();
  if (is_nothing(value) || value == OptionValue(std::string())) return std::string(unset);
  if (const auto* number = std::get_if<double>(&value)) {
    if (type == Type::boolean) return *number != 0 ? "on" : "off";
    return fmt::to_string(*number);
  }
  if (const auto* list = std::get_if<Numbers>(&value)) return fmt::to_string(fmt::join(*list, ","));
  if (const auto* list = std::get_if<Texts>(&value)) return fmt::to_string(fmt::join(*list, ","));
  return std::get<std::string>(value);
}

const Option* find_option(std::span<const Option> rows, std::string_view name) {
  const auto found = std::ranges::find(rows, name, &Option::name);
  return found != rows.end() ? &*found : nullptr;
}

}  // namespace melisma
