#pragma once

#include <optional>
#include <string>

#include "io/hub/file_transfer.h"

namespace melisma::hub {

/// Brings files of one commit of a repository into the cache.
class Downloader {
 public:
  /// Asks the hub where the main branch is. Throws Error (model) if it has no such model.
  Downloader(std::string repository, const RepositoryCache& cache, Settings settings,
             const HubOptions& options);

  Downloader(const Downloader&) = delete;

  const std::string& commit() const { return commit_; }

  /// Sends a HEAD request, and says whether the file exists.
  bool exists(const std::string& file);
  /// Makes sure that the commit's snapshot has this file. False if the repository has none.
  bool fetch(const std::string& file);

 private:
  std::string url(const std::string& file) const;
  RemoteFile describe(const std::string& file) const;

  std::string repository_;
  const RepositoryCache& cache_;
  HttpClient http_;
  FileTransfer transfer_;
  std::string commit_ = "main";
  long head_status_ = 0;
};

}  // namespace melisma::hub
