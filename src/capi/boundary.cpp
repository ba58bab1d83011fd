#include "capi/boundary.h"

#include <new>

namespace melisma::capi {
namespace {

melisma_status status_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_argument:
      return MELISMA_INVALID_ARGUMENT;
    case ErrorKind::audio:
      return MELISMA_AUDIO_ERROR;
    case ErrorKind::model:
      return MELISMA_MODEL_ERROR;
    case ErrorKind::network:
      return MELISMA_NETWORK_ERROR;
    case ErrorKind::device:
      return MELISMA_DEVICE_ERROR;
    case ErrorKind::text:
      return MELISMA_TEXT_ERROR;
    case ErrorKind::cancelled:
      return MELISMA_CANCELLED;
    case ErrorKind::output:  // The C API writes no results.
      break;
  }
  return MELISMA_OTHER_ERROR;
}

melisma_status report(melisma_status status, const char* text, char** message) noexcept {
  if (message == nullptr) return status;
  try {
    *message = new_string(text);
  } catch (const std::bad_alloc&) {
    *message = nullptr;
  }
  return status;
}

}  // namespace

melisma_status report_exception(char** message) noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(status_of(error.kind()), error.what(), message);
  } catch (const std::bad_alloc&) {
    return report(MELISMA_OUT_OF_MEMORY, "out of memory", message);
  } catch (const std::exception& error) {
    return report(MELISMA_OTHER_ERROR, error.what(), message);
  } catch (...) {
    return report(MELISMA_OTHER_ERROR, "a callback threw an exception", message);
  }
}

char* new_string(std::string_view text) {
  char* copy = new char[text.size() + 1];
  copy[text.copy(copy, text.size())] = '\0';
  return copy;
}

}  // namespace melisma::capi

const char* melisma_version() { return MELISMA_VERSION; }

void melisma_string_free(char* string) { delete[] string; }
