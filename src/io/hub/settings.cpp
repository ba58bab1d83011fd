#include "io/hub/settings.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "core/fail.h"

namespace melisma::hub {
namespace {

namespace fs = std::filesystem;

/// The value of the first of these variables that has one.
std::string variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value && *value) return value;
  }
  return {};
}

bool is_on(const char* name) {
  const std::string value = variable({name});
  return std::ranges::any_of(std::array{"1", "on", "yes", "true"},
                             [&](const char* on) { return strcasecmp(value.c_str(), on) == 0; });
}

/// At most an hour, which also keeps curl's millisecond counts from overflowing.
long timeout_seconds(const char* name) {
  const double seconds = std::strtod(variable({name}).c_str(), nullptr);
  return seconds > 0 ? static_cast<long>(std::min(std::ceil(seconds), 3600.0)) : 10;
}

/// Like `variable`, with a leading `~` expanded, as files of settings leave it.
fs::path path_variable(std::initializer_list<const char*> names) {
  const std::string value = variable(names);
  return value == "~" || value.starts_with("~/") ? variable({"HOME"}) + value.substr(1) : value;
}

/// Empty where there is no home.
fs::path hugging_face_home() {
  if (fs::path home = path_variable({"HF_HOME"}); !home.empty()) return home;
  if (fs::path cache = path_variable({"XDG_CACHE_HOME"}); !cache.empty()) {
    return cache / "huggingface";
  }
  const fs::path home = variable({"HOME"});
  return home.empty() ? home : home / ".cache/huggingface";
}

std::string read_token() {
  if (is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return {};
  std::string token;
  if (std::istringstream(variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"})) >> token) return token;
  if (const fs::path file = path_variable({"HF_TOKEN_PATH"}); !file.empty()) return read_word(file);
  const fs::path home = hugging_face_home();
  return home.empty() ? "" : read_word(home / "token");
}

}  // namespace

Settings read_settings() {
  std::string endpoint = variable({"HF_ENDPOINT"});
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return {.endpoint = endpoint.empty() ? "https://huggingface.co" : endpoint,
          .token = read_token(),
          .ca_file = variable({"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}),
          .offline = is_on("HF_HUB_OFFLINE") || is_on("TRANSFORMERS_OFFLINE"),
          .metadata_timeout = timeout_seconds("HF_HUB_ETAG_TIMEOUT"),
          .download_timeout = timeout_seconds("HF_HUB_DOWNLOAD_TIMEOUT")};
}

fs::path standard_cache_dir() {
  if (fs::path cache = path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}); !cache.empty()) {
    return cache;
  }
  const fs::path home = hugging_face_home();
  if (home.empty()) fail(ErrorKind::model, "there is no folder for models: set HOME or HF_HOME");
  return home / "hub";
}

fs::path other_certificates(const char* built_in, const fs::path& root) {
  const auto is_present = [&](const fs::path& file) {
    std::error_code ignored;
    return fs::is_regular_file(root / file.relative_path(), ignored);
  };
  if (!built_in || is_present(built_in)) return {};
  for (const char* file : {"etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, RHEL
                           "etc/pki/tls/certs/ca-bundle.crt",                   // and older ones
                           "etc/ssl/ca-bundle.pem",                             // SUSE
                           "etc/ssl/certs/ca-certificates.crt",                 // Debian, Arch
                           "etc/ssl/cert.pem"}) {
    if (is_present(file)) return root / file;
  }
  return {};
}

std::string read_word(const fs::path& path) {
  std::string word;
  std::ifstream(path) >> word;
  return word;
}

fs::path cache_root(const HubOptions& options) {
  return options.cache_dir.empty() ? standard_cache_dir() : options.cache_dir;
}

Settings online_settings(const std::string& repository, const HubOptions& options) {
  Settings settings = read_settings();
  if (settings.offline || options.offline) {
    fail(ErrorKind::network, "{}: is not in the cache at {}, and {} forbids downloading it",
         repository, cache_root(options).string(),
         options.offline ? "the caller" : "HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE");
  }
  return settings;
}

Settings for_modelscope(Settings settings) {
  settings.token.clear();
  settings.endpoint = variable({"MODELSCOPE_ENDPOINT"});
  while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();
  if (settings.endpoint.empty()) settings.endpoint = "https://modelscope.cn";
  return settings;
}

}  // namespace melisma::hub
