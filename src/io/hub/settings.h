#pragma once

#include <filesystem>
#include <string>

#include "melisma/hub.h"

namespace melisma::hub {

/// What the Hugging Face environment variables say.
struct Settings {
  std::string endpoint;  ///< Without a final slash.
  std::string token;     ///< May be empty.
  std::string ca_file;   ///< Empty for the system's certificates.
  bool offline = false;
  long metadata_timeout = 0;  ///< Seconds without a byte.
  long download_timeout = 0;
};

Settings read_settings();

/// The same for a download of `repository`. Throws Error (network) if that is forbidden.
Settings online_settings(const std::string& repository, const HubOptions& options);
/// With that hub's endpoint, and without Hugging Face's token.
Settings for_modelscope(Settings settings);

std::filesystem::path standard_cache_dir();
std::filesystem::path cache_root(const HubOptions& options);

/// A libcurl that was built on another system, as a wheel's is, looks for certificates where that
/// one keeps them. If `built_in` names a file that is absent, this gives this system's instead, and
/// otherwise nothing.
std::filesystem::path other_certificates(const char* built_in,
                                         const std::filesystem::path& root = "/");

/// A small file's first word, or nothing if it cannot be read.
std::string read_word(const std::filesystem::path& path);

}  // namespace melisma::hub
