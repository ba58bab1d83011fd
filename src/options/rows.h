// Binds rows of the options table to members. A member's type decides what its row takes.
#pragma once

#include <algorithm>
#include <concepts>
#include <limits>

#include "melisma/options.h"

namespace melisma {

/// For each type of member: its row's type, its value, and `convert`, which fills an empty one.
template <class Member>
struct Binding;

template <>
struct Binding<double> {
  static constexpr Option::Type kType = Option::Type::number;
  static OptionValue value(double member) { return member; }
  static bool convert(const OptionValue& value, double& member) {
    const auto* number = std::get_if<double>(&value);
    if (number != nullptr) member = *number;
    return number != nullptr;
  }
};

template <std::integral Member>
struct Binding<Member> {
  static constexpr Option::Type kType =
      std::same_as<Member, bool> ? Option::Type::boolean : Option::Type::integer;
  static OptionValue value(Member member) { return static_cast<double>(member); }
  static bool convert(const OptionValue& value, Member& member) {
    using Range = std::numeric_limits<Member>;
    const auto* number = std::get_if<double>(&value);
    if (number == nullptr || *number != std::trunc(*number)) return false;
    if (*number < Range::min() || *number > Range::max()) return false;
    member = static_cast<Member>(*number);
    return true;
  }
};

template <class Member>
  requires std::convertible_to<std::string, Member>
struct Binding<Member> {
  static constexpr Option::Type kType = Option::Type::text;
  static OptionValue value(const Member& member) { return std::string(member); }
  static bool convert(const OptionValue& value, Member& member) {
    const auto* text = std::get_if<std::string>(&value);
    if (text != nullptr) member = *text;
    return text != nullptr || std::holds_alternative<std::monostate>(value);
  }
};

template <class Item>
struct Binding<std::optional<Item>> {
  static constexpr Option::Type kType = Binding<Item>::kType;
  static OptionValue value(const std::optional<Item>& member) {
    return member ? Binding<Item>::value(*member) : OptionValue();
  }
  static bool convert(const OptionValue& value, std::optional<Item>& member) {
    return std::holds_alternative<std::monostate>(value) ||
           Binding<Item>::convert(value, member.emplace());
  }
};

template <class Number>
struct Binding<std::vector<Number>> {
  static constexpr Option::Type kType =
      std::integral<Number> ? Option::Type::integers : Option::Type::numbers;
  static OptionValue value(const std::vector<Number>& member) {
    return std::vector<double>(member.begin(), member.end());
  }
  static bool convert(const OptionValue& value, std::vector<Number>& member) {
    const auto add = [&](const OptionValue& item) {
      return Binding<Number>::convert(item, member.emplace_back());
    };
    const auto* list = std::get_if<std::vector<double>>(&value);
    if (list != nullptr) return std::ranges::all_of(*list, add);
    return std::holds_alternative<std::monostate>(value) || add(value);
  }
};

template <>
struct Binding<std::vector<Clip>> {
  static constexpr Option::Type kType = Option::Type::spans;
  static OptionValue value(const std::vector<Clip>& clips);
  static bool convert(const OptionValue& value, std::vector<Clip>& clips);
};

template <>
struct Binding<std::vector<std::string>> {
  static constexpr Option::Type kType = Option::Type::names;
  static OptionValue value(const std::vector<std::string>& names) { return names; }
  static bool convert(const OptionValue& value, std::vector<std::string>& names);
};

template <>
struct Binding<std::vector<Voice>> {
  static constexpr Option::Type kType = Option::Type::assignments;
  static OptionValue value(const std::vector<Voice>& voices);
  static bool convert(const OptionValue& value, std::vector<Voice>& voices);
};

/// These let a row of text take more; see Option::Type.
Option& as_phrases(Option& row);
Option& as_label(Option& row);

class Rows {
 public:
  using Text = std::string_view;

  /// Of the rows from here on.
  void topic(Text title) { topic_ = title; }

  template <class Member>
  Option& add(Text name, Member& member, Text placeholder, Text help, Option::Limits limits = {}) {
    Option& row = begin_row(name, placeholder, help);
    row.type = Binding<Member>::kType;
    row.takes_none = !std::is_arithmetic_v<Member>;
    row.limits = limits;
    row.get = [&member] { return Binding<Member>::value(member); };
    row.set = [&member](const OptionValue& value) {
      Member converted = {};
      if (!Binding<Member>::convert(value, converted)) return false;
      member = std::move(converted);
      return true;
    };
    return row;
  }

  /// For an enumeration. An optional one is unset by its first choice, and by none.
  template <class Member>
  Option& add_choice(Text name, Member& member, Text placeholder, Text help,
                     const std::vector<std::pair<Text, std::type_identity_t<Member>>>& choices) {
    Option& row = begin_row(name, placeholder, help);
    row.type = Option::Type::choice;
    row.takes_none = !std::is_enum_v<Member>;
    for (const auto& choice : choices) row.choices.push_back(choice.first);
    row.get = [&member, choices]() -> OptionValue {
      for (const auto& [word, meaning] : choices) {
        if (meaning == member) return std::string(word);
      }
      return {};
    };
    row.set = [&member, choices, takes_none = row.takes_none](const OptionValue& value) {
      const auto* text = std::get_if<std::string>(&value);
      const bool unsets = takes_none && std::holds_alternative<std::monostate>(value);
      const auto chosen = std::ranges::find_if(choices, [&](const auto& choice) {
        return unsets || (text != nullptr && choice.first == *text);
      });
      if (chosen != choices.end()) member = chosen->second;
      return chosen != choices.end();
    };
    return row;
  }

  std::vector<Option> take() { return std::move(rows_); }

 private:
  Option& begin_row(Text name, Text placeholder, Text help);

  Text topic_;
  std::vector<Option> rows_;
};

}  // namespace melisma
