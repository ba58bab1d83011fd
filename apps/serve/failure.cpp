#include "failure.h"

#include "melisma/error.h"

namespace melisma::serve {
namespace {

ApiError current_failure() {
  try {
    throw;
  } catch (const ApiError& error) {
    return error;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::audio) return {400, error.what(), "file", "invalid_audio"};
    if (error.kind() == ErrorKind::cancelled) return {kHungUp, error.what()};
    return {error.kind() == ErrorKind::invalid_argument ? 400 : 500, error.what()};
  } catch (const std::exception& error) {
    return {500, error.what()};
  } catch (...) {
    return {500, "an exception of an unknown type"};
  }
}

}  // namespace

ApiError report_failure(cli::Console& console) {
  ApiError error = current_failure();
  if (error.status == 500) console.error(error.what());
  return error;
}

}  // namespace melisma::serve
