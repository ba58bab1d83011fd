#include "io/hub/downloader.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/fail.h"
#include "io/hub/names.h"
#include "weights/model_folder.h"

namespace melisma::hub {

namespace fs = std::filesystem;

Downloader::Downloader(std::string repository, const RepositoryCache& cache, Settings settings,
                       const HubOptions& options)
    : repository_(std::move(repository)),
      cache_(cache),
      http_(std::move(settings), options),
      transfer_(repository_, cache, http_, options) {
  if (!exists(kConfigFile)) {
    if (http_.header("X-Error-Code") == "EntryNotFound") {
      const HasFile has = [&](const std::string& file) { return exists(file); };
      refuse_as_no_model(repository_, has,
                         "has no config.json, so it is not a model in Hugging Face's layout");
    }
    fail(ErrorKind::model, "{}: no such folder, and no such repository at {}", repository_,
         http_.settings().endpoint);
  }
  commit_ = http_.header("X-Repo-Commit");
  if (!is_hex(commit_, 40))
    transfer_.fail_to_download(kConfigFile, "the reply names no valid commit");
}

std::string Downloader::url(const std::string& file) const {
  return fmt::format("{}/{}/resolve/{}/{}", http_.settings().endpoint, repository_, commit_, file);
}

bool Downloader::exists(const std::string& file) {
  const HttpClient::Reply reply = http_.head(url(file));
  head_status_ = reply.status;
  if (!reply.failure.empty()) transfer_.fail_to_download(file, reply.failure);
  if (reply.status == 404) return false;
  if (reply.status == 401 || reply.status == 403) {
    const char* note = http_.token_was_refused() ? "; the present token was refused" : "";
    if (http_.header("X-Error-Code") == "GatedRepo") {
      fail(ErrorKind::model, "{}: is gated: accept its terms at {}/{}, and set HF_TOKEN{}",
           repository_, http_.settings().endpoint, repository_, note);
    }
    // The hub does not tell a stranger whether a repository is missing or private.
    fail(ErrorKind::model,
         "{}: no such folder, and {} refuses it (HTTP status {}): check the name and, if it is "
         "private, HF_TOKEN{}",
         repository_, http_.settings().endpoint, reply.status, note);
  }
  if (reply.status >= 400) transfer_.fail_to_download(file, reply.cause());
  return true;
}

/// Reads the reply that `exists` has just had.
RemoteFile Downloader::describe(const std::string& file) const {
  std::string etag = http_.header("X-Linked-Etag");
  if (etag.empty()) etag = http_.header("ETag");
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  if (!is_safe_name(etag)) transfer_.fail_to_download(file, "the reply has no valid ETag");

  std::string size = http_.header("X-Linked-Size");
  if (size.empty() && head_status_ == 200) size = http_.header("Content-Length");
  return {file, url(file), etag, std::max<int64_t>(std::strtoll(size.c_str(), nullptr, 10), 0)};
}

bool Downloader::fetch(const std::string& file) {
  const fs::path path = cache_.snapshot(commit_) / file;
  if (fs::exists(path)) return true;
  if (!exists(file)) {
    cache_.mark_absent(commit_, file);
    return false;
  }
  transfer_.store(describe(file), commit_);
  return true;
}

}  // namespace melisma::hub
