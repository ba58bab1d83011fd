// Between the engine's structs and the classes of the Python package.
#pragma once

#include "bindings.h"
#include "melisma/transcriber.h"

namespace melisma::python {

/// Reads melisma.Options. An unknown name or a value of the wrong type is a TypeError.
TranscribeOptions options_from(const nb::dict& given);

nb::object to_python(Segment segment);
nb::object to_python(Transcript transcript);

}  // namespace melisma::python
