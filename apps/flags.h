#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "melisma/audio.h"

namespace melisma::cli {

/// One command's flags. This is the only code that sees CLI11, which is slow to compile. It adds
/// the spellings of the `whisper` command: `_` for `-`, and True or False after a switch.
/// Every mistake throws Error (invalid_argument).
class Flags {
 public:
  /// Called for each use of a flag, in the order the flags were declared. If it throws an Error,
  /// the flag's name is put before the message.
  using Reader = std::function<void(const std::string&)>;

  Flags(const std::string& command, const std::string& summary, std::vector<std::string> arguments);
  ~Flags();

  /// The heading in the help of the flags declared from here on.
  void section(const std::string& title);

  /// `usage` is a name or names, a space, and what to call the value: `-o,--output-dir DIR`.
  void value(const std::string& usage, const std::string& help, Reader read);
  /// Read as the type of `target` suggests; see parse_value.
  template <class Value>
  void value_into(const std::string& usage, const std::string& help, Value& target);

  /// `--name`, `--no-name`, `--name True` or `--name False`. `target` is a bool or an optional one.
  template <class Bool>
  void toggle(const std::string& name, const std::string& help, Bool& target) {
    add_toggle(name, help, [&target](bool on) { target = on; });
  }

  /// One or more arguments that are not flags. Without this call there may be none.
  void operands(const std::string& name, const std::string& help, std::vector<std::string>& target);

  /// False if help was asked for, and has been printed.
  [[nodiscard]] bool parse();

 private:
  void add_toggle(const std::string& name, const std::string& help, std::function<void(bool)> set);

  struct State;
  std::unique_ptr<State> state_;
};

/// These accept all of `text` or throw. Numbers are finite.
void parse_value(const std::string& text, std::string& value);
void parse_value(const std::string& text, int& value);
void parse_value(const std::string& text, uint32_t& value);
void parse_value(const std::string& text, double& value);
void parse_value(const std::string& text, Channels& value);

/// `None` is no value.
template <class Value>
void parse_value(const std::string& text, std::optional<Value>& value) {
  if (text == "None") return value.reset();
  parse_value(text, value.emplace());
}

/// The items between commas, without the spaces around them. Empty text has none.
std::vector<std::string> split_list(const std::string& text);

template <class Value>
void parse_value(const std::string& text, std::vector<Value>& values) {
  values.clear();
  for (const std::string& item : split_list(text)) parse_value(item, values.emplace_back());
}

/// The position of `text` among `choices`.
size_t parse_choice(const std::string& text, const std::vector<std::string>& choices);

/// A whole number from `least` up, or `least` for `None`.
int parse_count(const std::string& text, int least);

template <class Value>
void Flags::value_into(const std::string& usage, const std::string& help, Value& target) {
  value(usage, help, [&target](const std::string& text) { parse_value(text, target); });
}

}  // namespace melisma::cli
