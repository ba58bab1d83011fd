#include "io/hub/file_transfer.h"

#include <openssl/evp.h>

#include <fstream>
#include <memory>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "io/hub/names.h"

namespace melisma::hub {
namespace {

namespace fs = std::filesystem;

int64_t size_or_zero(const fs::path& path) {
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  return error ? 0 : static_cast<int64_t>(size);
}

/// Whether a file has the hash that the hub gave as its etag: SHA-256 if that has 64 hex digits, or
/// git's SHA-1 of a blob if it has 40. Some mirrors make up other etags, which any file matches.
bool matches_etag(const fs::path& path, std::string_view etag) {
  const bool is_git_blob = is_hex(etag, 40);
  if (!is_git_blob && !is_hex(etag, 64)) return true;

  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!hash || EVP_DigestInit(hash.get(), is_git_blob ? EVP_sha1() : EVP_sha256()) != 1) {
    fail(ErrorKind::network, "{}: OpenSSL cannot compute its checksum", path.string());
  }
  if (is_git_blob) {
    const std::string prefix = fmt::format("blob {}", fs::file_size(path));
    EVP_DigestUpdate(hash.get(), prefix.c_str(), prefix.size() + 1);
  }
  std::ifstream file(path, std::ios::binary);
  std::vector<char> bytes(256 << 10);
  while (file.read(bytes.data(), std::ssize(bytes)).gcount() > 0) {
    EVP_DigestUpdate(hash.get(), bytes.data(), file.gcount());
  }
  unsigned char digest[EVP_MAX_MD_SIZE];
  unsigned size = 0;
  EVP_DigestFinal(hash.get(), digest, &size);
  std::string hex;
  for (unsigned i = 0; i < size; ++i) hex += fmt::format("{:02x}", digest[i]);
  return hex == etag;
}

}  // namespace

void FileTransfer::store(const RemoteFile& remote, const std::string& commit) {
  const fs::path path = cache_.snapshot(commit) / remote.name;
  const fs::path blob = cache_.blob(remote.etag);
  const fs::path partial = cache_.blob(remote.etag + ".incomplete");

  bool waited = false;
  const Descriptor lock = cache_.lock(remote.etag, [&] {
    check_cancelled(options_.cancel);
    report(remote, size_or_zero(partial));
    waited = true;
  });
  const bool is_missing = !fs::exists(path) && !fs::exists(blob);
  if (is_missing) {
    download(remote, partial);
    fs::rename(partial, blob);
  }
  cache_.link(remote.etag, commit, remote.name);
  if ((is_missing || waited) && options_.on_progress) {
    options_.on_progress(remote.name, size_or_zero(path), size_or_zero(path));
  }
}

void FileTransfer::download(const RemoteFile& file, const fs::path& partial) {
  // If the bytes that an earlier run left were bad, a second try starts from nothing.
  for (int tries = fs::exists(partial) ? 2 : 1; tries > 0; --tries) {
    complete(file, partial);
    const bool has_size = file.size == 0 || size_or_zero(partial) == file.size;
    if (has_size && matches_etag(partial, file.etag)) return;
    fs::remove(partial);
  }
  fail_to_download(file.name, "what arrived has the wrong checksum");
}

/// Appends the rest of the file, reconnecting for as long as each connection gets further.
void FileTransfer::complete(const RemoteFile& file, const fs::path& partial) {
  if (file.size == 0) fs::remove(partial);
  const Descriptor output = open_to_append(partial);
  int64_t done = size_or_zero(partial);
  while (file.size == 0 || done < file.size) {
    const int64_t offset = done;
    bool started = false;
    const auto append = [&](long status, std::string_view bytes) {
      if (!std::exchange(started, true) && status == 200) {  // The server ignored the range.
        fs::resize_file(partial, 0);
        done = 0;
      }
      done += std::ssize(bytes);
      if (file.size > 0 && done > file.size) fail_to_download(file.name, "too many bytes arrived");
      if (!output.write(bytes)) fail_to_write(partial);
      report(file, done);
    };
    const HttpClient::Reply reply = http_.get(file.url, offset, append);
    if (reply.failure.empty() && (reply.status == 200 || reply.status == 206)) break;
    if (done <= offset) fail_to_download(file.name, reply.cause());
  }
  if (::fsync(output.get()) != 0) fail_to_write(partial);
}

/// The call that says a file is done waits until it has been checked.
void FileTransfer::report(const RemoteFile& file, int64_t done) const {
  if (options_.on_progress && done != file.size) options_.on_progress(file.name, done, file.size);
}

void FileTransfer::fail_to_download(const std::string& file, std::string_view cause) const {
  fail(ErrorKind::network, "{}: cannot download {} from {}: {}", repository_, file,
       http_.settings().endpoint, cause);
}

}  // namespace melisma::hub
