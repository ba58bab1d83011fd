#pragma once

#include <optional>
#include <string>

#include "io/hub/cache.h"
#include "io/hub/http_client.h"
#include "melisma/hub.h"

namespace melisma::hub {

/// Brings files of one commit of a repository into the cache.
class Downloader {
 public:
  /// Asks the hub where the main branch is. Throws Error (model) if it has no such model.
  Downloader(std::string repository, const RepositoryCache& cache, Settings settings,
             const HubOptions& options);

  const std::string& commit() const { return commit_; }

  /// Sends a HEAD request, and says whether the file exists.
  bool exists(const std::string& file);
  /// Makes sure that the commit's snapshot has this file. False if the repository has none.
  bool fetch(const std::string& file);

 private:
  struct RemoteFile {
    std::string name;
    std::string etag;
    int64_t size = 0;  ///< 0 if unknown.
  };

  std::string url(const std::string& file) const;
  RemoteFile describe(const std::string& file) const;
  void download(const RemoteFile& file, const std::filesystem::path& partial);
  void complete(const RemoteFile& file, const std::filesystem::path& partial);
  void report(const RemoteFile& file, int64_t done) const;
  [[noreturn]] void fail_to_download(const std::string& file, std::string_view cause) const;

  std::string repository_;
  const RepositoryCache& cache_;
  const HubOptions& options_;
  HttpClient http_;
  std::string commit_ = "main";
  long head_status_ = 0;
};

}  // namespace melisma::hub
