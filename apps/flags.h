#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "melisma/options.h"

namespace melisma::cli {

/// One command's flags. This is the only code that sees CLI11, which is slow to compile. It adds
/// the spellings of the `whisper` command: `_` for `-`, and True or False after a switch.
/// Every mistake throws Error (invalid_argument).
class Flags {
 public:
  /// Called for each use of a flag. If it throws an Error, the flag's name is put before the
  /// message.
  using Reader = std::function<void(const std::string&)>;

  Flags(const std::string& command, const std::string& summary, std::vector<std::string> arguments);
  ~Flags();

  /// The heading in the help of the flags declared from here on.
  void section(std::string_view title);

  /// A flag for a row of the options table, in the section of its topic.
  void option(const Option& row);
  void options(std::span<const Option> rows);

  /// `usage` is a name or names, a space, and what to call the value: `-o,--output-dir DIR`.
  void value(const std::string& usage, const std::string& help, Reader read);
  void text(const std::string& usage, const std::string& help, std::string& target);

  /// `--name`, `--no-name`, `--name True` or `--name False`. `target` is a bool or an optional one.
  template <class Bool>
  void toggle(const std::string& name, const std::string& help, Bool& target) {
    add_toggle(name, help, [&target](bool on) { target = on; });
  }

  /// Arguments that are not flags. Without this call there may be none.
  void operands(const std::string& name, const std::string& help, std::vector<std::string>& target,
                bool needs_one = true);

  /// False if help was asked for, and has been printed.
  [[nodiscard]] bool parse();
  bool was_given(const std::string& name) const;

 private:
  void add_toggle(const std::string& name, const std::string& help,
                  const std::function<void(bool)>& set);

  struct State;
  std::unique_ptr<State> state_;
};

// These accept all of `text`, or throw Error (invalid_argument) with the cause alone.

/// Within its limits. Lists have commas, and `None` is none.
void parse_option(const std::string& text, const Option& row);
double parse_number(const std::string& text, double least, double most);
/// The position of `text` among `choices`.
size_t parse_choice(const std::string& text, const std::vector<std::string_view>& choices);

/// The items between commas, without the spaces around them. Empty text has none.
std::vector<std::string> split_list(const std::string& text);

}  // namespace melisma::cli
