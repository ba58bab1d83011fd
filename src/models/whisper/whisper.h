// Whisper as a recogniser, and the ways into it that benchmarks and tests need.
#pragma once

#include "models/recogniser.h"
#include "models/whisper/network.h"

namespace melisma::whisper {

std::unique_ptr<Recogniser> make_recogniser(const Recogniser::Source& source,
                                            const Checkpoint& checkpoint);

/// Throws Error (invalid_argument) for a model of another family.
const Network& network_of(const Model& model);

}  // namespace melisma::whisper
