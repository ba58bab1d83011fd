// The options table: every option by its name, for a program that takes options from its own users.
// The command line, the C API, Python, the server and docs/options.md are made from it.
#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "melisma/export.h"
#include "melisma/hub.h"
#include "melisma/transcriber.h"
#include "melisma/writers.h"

namespace melisma {

/// The arguments of Device::open, fetch_model, Model::load and Transcriber, in that order.
struct LoadOptions {
  std::string device_name = "auto";
  DeviceOptions device = {};
  HubOptions hub = {};
  std::optional<ops::Precision> precision = {};
  int batch_size = 0;
  std::filesystem::path speaker_model = {};  ///< For speaker_source.
};

/// None, a number, a text, or a list of either. A switch is the number 0 or 1.
using OptionValue = std::variant<std::monostate, double, std::string, std::vector<double>,
                                 std::vector<std::string>>;

/// One row of the table. It is bound to a member of a struct, which must outlive it.
struct MELISMA_EXPORT Option {
  /// A lone item stands for a list of one.
  enum class Type {
    boolean,
    integer,
    number,
    choice,  ///< One of `choices`.
    text,
    integers,
    numbers,
    spans,        ///< Numbers in pairs: start, end, start, ... The last end may be left out.
    names,        ///< A list of texts, or one text with commas between them.
    phrases,      ///< A text, or a list of them that is joined by commas.
    label,        ///< A text, or a whole number from 0.
    assignments,  ///< As `names`, each in the form NAME=VALUE.
  };

  /// Of a number, or of each in a list.
  struct Limits {
    double least = -INFINITY;
    double most = INFINITY;
  };

  std::string_view name;         ///< Such as `beam_size`.
  std::string_view topic;        ///< A heading that it shares with its neighbours.
  std::string_view placeholder;  ///< What usage calls the value. A plain switch has none.
  std::string_view help;
  std::string_view unset;  ///< What holds while it has no value, if that needs saying.
  Type type = Type::text;
  bool takes_none = false;  ///< None unsets it, or empties a text or a list.
  Limits limits;
  std::vector<std::string_view> choices;

  std::function<OptionValue()> get;
  /// False, and nothing changes, for a value that is not of the type. `validate` checks the limits.
  std::function<bool(const OptionValue&)> set;

  /// The first number of its value that is outside the limits, if there is one.
  std::optional<double> outlier() const;
  /// These are for people, as in `a whole number from 1 to 32` and `0,0.5`.
  std::string describe_type() const;
  std::string describe_value() const;
};

/// The rows of each struct. Those of a struct that was just made hold the defaults.
MELISMA_EXPORT std::vector<Option> options_of(LoadOptions& options);
MELISMA_EXPORT std::vector<Option> options_of(AudioOptions& options);
MELISMA_EXPORT std::vector<Option> options_of(TranscribeOptions& options);
MELISMA_EXPORT std::vector<Option> options_of(WriterOptions& options);

/// Null if no row has that name.
MELISMA_EXPORT const Option* find_option(std::span<const Option> rows, std::string_view name);

}  // namespace melisma
