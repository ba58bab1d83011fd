// What the parts of melisma._native share. python/melisma/_native.pyi declares the module.
#pragma once

#include <fmt/format.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <initializer_list>
#include <string_view>

#include "core/fail.h"

namespace melisma::python {

namespace nb = nanobind;

void bind_engine(nb::module_& module);
void bind_streams(nb::module_& module);
void bind_conversions(nb::module_& module);
void bind_tensors(nb::module_& module);
void bind_operators(nb::module_& module);

/// Ends every stream and waits for its thread. For when Python has ended.
void close_streams();

/// How long a wait may go without a look for signals.
inline constexpr std::chrono::milliseconds kSignalPollTime(50);

/// Raises what a signal's handler raises.
inline void answer_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

/// Lets other Python threads run for as long as it lives.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // Before 3.14, a Python that is exiting ends a daemon thread here by unwinding it, which
      // would abort the process. Later ones park the thread, as this does.
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// Messages hold file names, which need not be UTF-8.
inline nb::object message_text(const char* message) {
  return nb::steal(PyUnicode_DecodeFSDefault(message));
}

/// The enumerator called `given`, where `names` are in the enumeration's order.
template <class Enum>
Enum choose(std::string_view what, std::string_view given,
            std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, given);
  if (found == names.end()) {
    fail(ErrorKind::invalid_argument, "{}: expected one of {}, got '{}'", what,
         fmt::join(names, ", "), given);
  }
  return static_cast<Enum>(found - names.begin());
}

}  // namespace melisma::python
