#pragma once

#include <filesystem>

namespace melisma::hub {

/// A libcurl that was built on another system, as a wheel's is, looks for certificates where that
/// one keeps them. If `built_in` names a file that is absent, this gives this system's instead, and
/// otherwise nothing.
inline std::filesystem::path other_certificates(const char* built_in,
                                                const std::filesystem::path& root = "/") {
  const auto is_present = [&](const std::filesystem::path& file) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(root / file.relative_path(), ignored);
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

}  // namespace melisma::hub
