// Between the engine's structs and the classes of the Python package.
#pragma once

#include "bindings.h"
#include "melisma/transcriber.h"

namespace melisma::python {

/// melisma.Options.
struct Options {
  AudioOptions audio;
  TranscribeOptions transcribe;
};

/// An unknown name or a value of the wrong type is a TypeError.
Options options_from(const nb::dict& given);

nb::object to_python(Segment segment);
nb::object to_python(Transcript transcript);

}  // namespace melisma::python
