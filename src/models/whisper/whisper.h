// Whisper as a recogniser, from weights that need not lie in a file.
#pragma once

#include "models/recogniser.h"
#include "models/whisper/network.h"

namespace melisma::whisper {

std::unique_ptr<Recogniser> make_recogniser(const Recogniser::Source& source,
                                            const Checkpoint& checkpoint);

}  // namespace melisma::whisper
