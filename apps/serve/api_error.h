#pragma once

#include <stdexcept>
#include <string>

namespace melisma::serve {

/// The status of a request whose client left before the answer, as in nginx.
inline constexpr int kHungUp = 499;

/// A request's failure, as its client is to be told of it.
struct ApiError : std::runtime_error {
  ApiError(int status, const std::string& message, std::string param = {}, std::string code = {})
      : std::runtime_error(message),
        status(status),
        param(std::move(param)),
        code(std::move(code)) {}

  int status;
  std::string param;  ///< The field at fault, if one is.
  std::string code;
};

inline ApiError wrong_field(const std::string& field, const std::string& cause) {
  return {400, field + ": " + cause, field};
}

}  // namespace melisma::serve
