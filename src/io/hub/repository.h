// The files that a model needs, out of the cache or else from the hub.
#pragma once

#include <filesystem>
#include <string>

#include "melisma/hub.h"

namespace melisma::hub {

/// Gives a folder that Model::load takes.
std::filesystem::path fetch_repository(const std::string& repository, const HubOptions& options);

/// A model's folder that has no tokenizer files, as a trainer's checkpoint has none, is joined with
/// openai's in a folder of links. Any other path is returned as it is.
std::filesystem::path with_vocabulary(const std::filesystem::path& path, const HubOptions& options);

}  // namespace melisma::hub
