#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#include "melisma/export.h"

namespace melisma {

enum class ErrorKind {
  invalid_argument,  ///< A wrong call: an option, a shape, a type.
  audio,             ///< Audio that cannot be opened or decoded.
  model,             ///< A missing, damaged or foreign model.
  network,           ///< A failed download.
  device,            ///< A device that is absent, fails or is out of memory.
  output,            ///< A result that cannot be written.
  cancelled,
  text,  ///< A script or a saved transcript that cannot be read, or a script for other audio.
};

/// What the library throws. The message is one line that names the thing and the cause.
class MELISMA_EXPORT Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

/// Receives one line about something that went wrong without stopping the work. May be empty.
using WarningHandler = std::function<void(const std::string&)>;

}  // namespace melisma
