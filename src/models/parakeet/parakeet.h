#pragma once

#include "models/parakeet/network.h"

namespace melisma::parakeet {

/// For a network that is no folder's, such as one with random weights.
std::unique_ptr<Recogniser> make_recogniser(const Recogniser::Source& source, Network network);

}  // namespace melisma::parakeet
