#pragma once

#include "../../apps/serve/api_error.h"
#include "../../apps/serve/form.h"

namespace melisma::serve {

/// All that a FormReader makes of a body.
struct Reading {
  Form form;
  std::string file;
  std::string refusal;
  std::string references = {};

  bool operator==(const Reading&) const = default;
};

inline Reading read_form(std::string_view body, const std::string& boundary, size_t piece_size) {
  Reading reading;
  FormReader reader(
      boundary, [&](std::string_view bytes) { reading.file += bytes; },
      [&](std::string_view bytes) { reading.references += bytes; });
  try {
    for (size_t at = 0; at < body.size(); at += piece_size)
      reader.read(body.substr(at, piece_size));
    reading.form = reader.finish();
  } catch (const ApiError& error) {
    reading.refusal = error.what();
  }
  return reading;
}

}  // namespace melisma::serve
