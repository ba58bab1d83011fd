#include "flags.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fmt/ranges.h>
#include <strings.h>

#include <algorithm>
#include <cstdlib>

#include "core/fail.h"
#include "melisma/text.h"

namespace melisma::cli {
namespace {

constexpr ErrorKind kMistake = ErrorKind::invalid_argument;

std::optional<bool> to_truth(const std::string& text) {
  if (strcasecmp(text.c_str(), "true") == 0) return true;
  if (strcasecmp(text.c_str(), "false") == 0) return false;
  return {};
}

/// NaN, which is within no limits, unless all of the text is a finite number.
double to_number(const std::string& text) {
  char* stop = nullptr;
  const double number = std::strtod(text.c_str(), &stop);
  return !text.empty() && *stop == '\0' && std::isfinite(number) ? number : NAN;
}

OptionValue to_value(const std::string& text, Option::Type type) {
  using Type = Option::Type;
  if (type == Type::text || type == Type::phrases || type == Type::label) return text;
  if (text == "None") return {};
  if (type == Type::choice || type == Type::names) return text;
  if (type == Type::integer || type == Type::number) return to_number(text);
  if (type == Type::boolean) {
    if (parse_choice(text, {"auto", "on", "off"}) == 0) return {};
    return text == "on" ? 1.0 : 0.0;
  }
  std::vector<double> numbers;
  for (const std::string& item : split_list(text)) numbers.push_back(to_number(item));
  return numbers;
}

std::string with_dashes(std::string name) {
  std::ranges::replace(name, '_', '-');
  return name;
}

std::string long_name(const CLI::Option& flag) { return "--" + flag.get_lnames().front(); }

}  // namespace

struct Flags::State {
  CLI::App app;
  std::vector<std::string> unread = {};  // CLI11 takes each from the end, as it comes to it.
  std::string operand_name = {};
  std::string operand_help = {};
  std::vector<std::string>* operands = nullptr;
  bool needs_operand = false;

  /// Ours that is spelled `--some_name`, `--some-name=...` or `-s=...`, if there is one.
  const CLI::Option* flag_in(const std::string& argument) const {
    const size_t equals = argument.find('=');
    if (!argument.starts_with("--") && !(argument.starts_with('-') && equals == 2)) return nullptr;
    return app.get_option_no_throw(with_dashes(argument.substr(0, equals)));
  }

  /// CLI11 can ignore `_` but not take it for `-`, and gives `--name=` the next argument.
  void respell(std::vector<std::string>& arguments) const {
    for (auto each = arguments.begin(); each != arguments.end() && *each != "--"; ++each) {
      const CLI::Option* flag = flag_in(*each);
      if (flag == nullptr) continue;
      const std::string rest = each->substr(std::min(each->find('='), each->size()));
      *each = long_name(*flag) + (rest == "=" ? "" : rest);
      if (rest == "=") each = arguments.emplace(each + 1);
    }
  }

  static void on_each_use(CLI::Option* flag, Reader read) {
    flag->trigger_on_parse()->each([flag, read = std::move(read)](const std::string& text) {
      try {
        read(text);
      } catch (const Error& error) {
        fail(kMistake, "{}: {}", long_name(*flag), error.what());
      }
    });
  }

  [[noreturn]] void refuse_flag(const std::string& argument) const {
    const std::string name = with_dashes(argument.substr(0, argument.find('=')));
    const auto longer = app.get_options(
        [&](const CLI::Option* flag) { return flag->get_name().starts_with(name); });
    if (longer.empty()) fail(kMistake, "unknown flag {}: see {} --help", name, app.get_name());
    fail(kMistake, "unknown flag {}: did you mean {}?", name, longer[0]->get_name());
  }

  /// They are what CLI11 leaves over, since as positionals it would read `[a,b]` as a list.
  void take_operands() const {
    bool only_operands = false;
    for (const std::string& argument : app.remaining()) {
      if (only_operands || argument == "-" || !argument.starts_with('-')) {
        if (operands == nullptr) fail(kMistake, "unexpected argument '{}'", argument);
        operands->push_back(argument);
      } else if (argument == "--") {
        only_operands = true;
      } else {
        refuse_flag(argument);
      }
    }
    if (needs_operand && operands->empty()) {
      fail(kMistake, "no {} given: see {} --help", operand_name, app.get_name());
    }
  }
};

Flags::Flags(const std::string& command, const std::string& summary,
             std::vector<std::string> arguments)
    : state_(new State{CLI::App(summary, "melisma " + command), std::move(arguments)}) {
  state_->app.allow_extras();
  state_->app.get_formatter()->column_width(40);
}

Flags::~Flags() = default;

void Flags::section(std::string_view title) {
  state_->app.option_defaults()->group(std::string(title));
}

void Flags::option(const Option& row) {
  const std::string name = "--" + with_dashes(std::string(row.name));
  const std::string usual = row.describe_value();
  std::string help(row.help);
  if (!usual.empty() && usual != "off") help += " [" + usual + "]";
  section(row.topic);
  if (row.placeholder.empty()) {
    return add_toggle(name, help, [set = row.set](bool on) { set(on ? 1.0 : 0.0); });
  }
  value(fmt::format("{} {}", name, row.placeholder), help,
        [row, default_value = row.get()](const std::string& text) {
          // The `whisper` command takes None for a default too.
          if (text != "None" || row.takes_none) return parse_option(text, row);
          row.set(default_value);
        });
}

void Flags::options(std::span<const Option> rows) {
  for (const Option& row : rows) option(row);
}

void Flags::value(const std::string& usage, const std::string& help, Reader read) {
  const size_t space = usage.find(' ');
  CLI::Option* flag = state_->app.add_option(usage.substr(0, space), CLI::callback_t(), help);
  flag->type_name(usage.substr(space + 1));
  State::on_each_use(flag, [this, read = std::move(read)](const std::string& text) {
    // A value may start with a dash (`-1`, a prompt), but is none of our own names.
    if (state_->flag_in(text) != nullptr) fail(kMistake, "expected a value, not {}", text);
    read(text);
  });
}

void Flags::text(const std::string& usage, const std::string& help, std::string& target) {
  value(usage, help, [&target](const std::string& text) { target = text; });
}

void Flags::add_toggle(const std::string& name, const std::string& help,
                       const std::function<void(bool)>& set) {
  CLI::App& app = state_->app;
  app.footer("Turn a switch off with --no-NAME or --NAME False. Names may have _ for -.");
  CLI::Option* flag = app.add_flag(name, help);
  State::on_each_use(flag, [set, &unread = state_->unread](const std::string& text) {
    std::optional<bool> on = to_truth(text);
    if (!on) fail(kMistake, "expected True or False, not '{}'", text);
    // CLI11 gives a bare switch `true`. As an optional value, it would take a file's name too.
    if (text == "true" && !unread.empty() && to_truth(unread.back())) {
      on = to_truth(unread.back());
      unread.pop_back();
    }
    set(*on);
  });
  CLI::Option* opposite = app.add_flag("--no-" + flag->get_lnames().front());
  State::on_each_use(opposite->group("")->disable_flag_override(),
                     [set](const std::string& /*text*/) { set(false); });
}

void Flags::operands(const std::string& name, const std::string& help,
                     std::vector<std::string>& target, bool needs_one) {
  state_->needs_operand = needs_one;
  state_->operand_name = name;
  state_->operand_help = help;
  state_->operands = &target;
}

bool Flags::parse() {
  CLI::App& app = state_->app;
  state_->respell(state_->unread);
  std::ranges::reverse(state_->unread);
  try {
    app.parse(state_->unread);
  } catch (const CLI::CallForHelp&) {
    if (state_->operands != nullptr) {
      app.add_option(state_->operand_name, CLI::callback_t(), state_->operand_help)
          ->expected(1, -1);
    }
    fmt::print("{}", app.help());
    return false;
  } catch (const CLI::ParseError& error) {
    throw Error(kMistake, error.what());
  }
  state_->take_operands();
  return true;
}

bool Flags::was_given(const std::string& name) const { return state_->app.count(name) > 0; }

void parse_option(const std::string& text, const Option& row) {
  OptionValue value;
  if (row.type == Option::Type::assignments) {  // Each use of the flag adds one.
    value = row.get();
    std::get<std::vector<std::string>>(value).push_back(text);
  } else {
    value = to_value(text, row.type);
  }
  if (!row.set(value) || row.outlier()) {
    fail(kMistake, "expected {}, not '{}'", row.describe_type(), text);
  }
}

double parse_number(const std::string& text, double least, double most) {
  const double number = to_number(text);
  if (number >= least && number <= most) return number;
  fail(kMistake, "expected a number from {} to {}, not '{}'", least, most, text);
}

size_t parse_choice(const std::string& text, const std::vector<std::string_view>& choices) {
  const auto found = std::ranges::find(choices, text);
  if (found != choices.end()) return found - choices.begin();
  fail(kMistake, "expected one of {}, not '{}'", fmt::join(choices, ", "), text);
}

std::vector<std::string> split_list(const std::string& text) {
  std::vector<std::string> items;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t comma = std::min(text.find(',', start), text.size());
    items.emplace_back(strip(std::string_view(text).substr(start, comma - start)));
    start = comma + 1;
  }
  return items;
}

}  // namespace melisma::cli
