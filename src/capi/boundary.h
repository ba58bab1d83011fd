// What every function of the C API does at its edge.
#pragma once

#include <span>
#include <string_view>

#include "core/fail.h"
#include "melisma/melisma.h"

namespace melisma::capi {

/// For a catch block: the status of the exception, whose text goes to `message` unless that is
/// null.
melisma_status report_exception(char** message) noexcept;

/// Runs `work`, and lets no exception out.
template <class Work>
melisma_status guarded(char** message, const Work& work) noexcept {
  if (message != nullptr) *message = nullptr;
  try {
    work();
    return MELISMA_OK;
  } catch (...) {
    return report_exception(message);
  }
}

/// `pointer`, which is the parameter called `name` and must not be null.
template <class Type>
Type* required(Type* pointer, std::string_view name) {
  if (pointer == nullptr)
    fail(ErrorKind::invalid_argument, "{}: expected a pointer, got NULL", name);
  return pointer;
}

/// The same for an array, which may be null if it is empty.
template <class Type>
std::span<const Type> required_array(const Type* first, size_t count, std::string_view name) {
  return {count > 0 ? required(first, name) : first, count};
}

/// Like guarded, for `make` that returns the call's result. That is null after a failure.
template <class Type, class Make>
melisma_status produce(Type** result, char** message, const Make& make) noexcept {
  return guarded(message, [&] {
    *required(result, "the place for the result") = nullptr;
    *result = make();
  });
}

/// A copy for melisma_string_free.
char* new_string(std::string_view text);

}  // namespace melisma::capi
