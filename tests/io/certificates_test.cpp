#include <gtest/gtest.h>

#include <fstream>

#include "io/hub/settings.h"
#include "support/temporary_folder.h"

namespace melisma::hub {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDebians = "/etc/ssl/certs/ca-certificates.crt";

fs::path planted(const fs::path& root, const fs::path& file) {
  fs::path path = root / file.relative_path();
  fs::create_directories(path.parent_path());
  std::ofstream(path) << "certificates";
  return path;
}

TEST(Certificates, AreFoundWhereEachSystemKeepsThem) {
  for (const char* file : {"/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"}) {
    const test::TemporaryFolder root;
    EXPECT_EQ(other_certificates(kDebians, root.path()), "");
    const fs::path path = planted(root.path(), file);
    EXPECT_EQ(other_certificates(kDebians, root.path()), path);
  }
}

TEST(Certificates, AreLeftToLibcurlWhereItHasThem) {
  const test::TemporaryFolder root;
  planted(root.path(), "/etc/ssl/cert.pem");
  EXPECT_EQ(other_certificates(nullptr, root.path()), "");
  planted(root.path(), kDebians);
  EXPECT_EQ(other_certificates(kDebians, root.path()), "");
}

}  // namespace
}  // namespace melisma::hub
