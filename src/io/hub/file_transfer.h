#pragma once

#include <string>

#include "io/hub/cache.h"
#include "io/hub/http_client.h"

namespace melisma::hub {

struct RemoteFile {
  std::string name;
  std::string url;
  std::string etag;
  int64_t size = 0;  ///< 0 if unknown.
};

/// Brings files into a repository's cache: locked, resumed and checked.
class FileTransfer {
 public:
  FileTransfer(std::string repository, const RepositoryCache& cache, HttpClient& http,
               const HubOptions& options)
      : repository_(std::move(repository)), cache_(cache), http_(http), options_(options) {}

  /// Makes it appear in a commit's snapshot.
  void store(const RemoteFile& remote, const std::string& commit);
  [[noreturn]] void fail_to_download(const std::string& file, std::string_view cause) const;

 private:
  void download(const RemoteFile& file, const std::filesystem::path& partial);
  void complete(const RemoteFile& file, const std::filesystem::path& partial);
  void report(const RemoteFile& file, int64_t done) const;

  std::string repository_;
  const RepositoryCache& cache_;
  HttpClient& http_;
  const HubOptions& options_;
};

}  // namespace melisma::hub
