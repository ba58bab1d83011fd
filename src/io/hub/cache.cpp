#include "io/hub/cache.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <chrono>
#include <thread>

#include "io/hub/names.h"
#include "io/hub/settings.h"

namespace melisma::hub {

namespace fs = std::filesystem;

RepositoryCache::RepositoryCache(const fs::path& root, std::string repository) {
  const std::string name = "models--" + repository.replace(repository.find('/'), 1, "--");
  folder_ = root / name;
  locks_ = root / ".locks" / name;
}

std::optional<fs::path> RepositoryCache::main_snapshot() const {
  const std::string commit = read_word(folder_ / "refs/main");
  if (!is_safe_name(commit)) return {};
  return snapshot(commit);
}

void RepositoryCache::set_main(const std::string& commit) const {
  const Descriptor held = lock("refs", [] {});
  const fs::path draft = folder_ / "main.incomplete";
  fs::remove(draft);
  if (!open_to_append(draft).write(commit)) fail_to_write(draft);
  fs::create_directories(folder_ / "refs");
  fs::rename(draft, folder_ / "refs/main");
}

fs::path RepositoryCache::snapshot(const std::string& commit) const {
  return folder_ / "snapshots" / commit;
}

fs::path RepositoryCache::blob(const std::string& etag) const { return folder_ / "blobs" / etag; }

bool RepositoryCache::is_absent(const std::string& commit, const std::string& file) const {
  return fs::exists(folder_ / ".no_exist" / commit / file);
}

void RepositoryCache::mark_absent(const std::string& commit, const std::string& file) const {
  open_to_append(folder_ / ".no_exist" / commit / file);
}

fs::path RepositoryCache::gather(const Links& links, const std::string& label) const {
  std::string list;
  for (const auto& [name, file] : links) list += (fs::absolute(file) / name).string() + '\0';
  fs::path gathered =
      folder_ / "melisma" / fmt::format("{:016x}", std::hash<std::string>()(list)) / label;
  fs::create_directories(gathered);
  for (const auto& [name, file] : links) {
    const fs::path link = gathered / name;
    std::error_code error;
    fs::create_symlink(fs::absolute(file), link, error);
    if (error && !fs::is_symlink(link)) throw fs::filesystem_error("cannot link", link, error);
  }
  return gathered;
}

Descriptor RepositoryCache::lock(const std::string& etag,
                                 const std::function<void()>& while_waiting) const {
  Descriptor file = open_to_append(locks_ / (etag + ".lock"));
  // Any other failure means a file system without locks, where the checksum is the only guard.
  while (::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    while_waiting();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return file;
}

void RepositoryCache::link(const std::string& etag, const std::string& commit,
                           const std::string& file) const {
  const fs::path path = snapshot(commit) / file;
  if (fs::exists(path)) return;
  fs::create_directories(path.parent_path());
  fs::remove(path);  // A link whose blob was deleted.
  std::error_code no_links;
  fs::create_symlink(blob(etag).lexically_relative(path.parent_path()), path, no_links);
  if (no_links) fs::rename(blob(etag), path);
}

Descriptor open_to_append(const fs::path& path) {
  fs::create_directories(path.parent_path());
  Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file.is_open()) fail_to_write(path);
  return file;
}

void fail_to_write(const fs::path& path) {
  throw fs::filesystem_error("cannot write", path, {errno, std::generic_category()});
}

}  // namespace melisma::hub
