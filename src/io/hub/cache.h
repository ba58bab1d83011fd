#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "core/descriptor.h"

namespace melisma::hub {

/// One repository's part of the Hugging Face cache, laid out and locked as huggingface_hub does it.
/// A failure to write throws std::filesystem::filesystem_error.
class RepositoryCache {
 public:
  RepositoryCache(const std::filesystem::path& root, std::string repository);

  /// The snapshot of the main branch when it was last fetched, which may lack files.
  std::optional<std::filesystem::path> main_snapshot() const;
  void set_main(const std::string& commit) const;

  std::filesystem::path snapshot(const std::string& commit) const;
  std::filesystem::path blob(const std::string& etag) const;

  /// Whether a commit's repository is known to lack a file, rather than only its snapshot.
  bool is_absent(const std::string& commit, const std::string& file) const;
  void mark_absent(const std::string& commit, const std::string& file) const;

  /// The target of each link, by its name.
  using Links = std::map<std::filesystem::path, std::filesystem::path>;
  /// A folder of these links, called `label`. It is made once for each set, and goes with this
  /// repository.
  std::filesystem::path gather(const Links& links, const std::string& label) const;

  /// Takes the right to write a blob, which lasts as long as the result. While another process or
  /// thread has it, `while_waiting` is called a few times a second, and may throw.
  Descriptor lock(const std::string& etag, const std::function<void()>& while_waiting) const;
  /// Makes a blob appear in a snapshot. Needs its lock.
  void link(const std::string& etag, const std::string& commit, const std::string& file) const;

 private:
  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

/// Opens a file for appending, creating it and its folders.
Descriptor open_to_append(const std::filesystem::path& path);

/// Throws std::filesystem::filesystem_error from errno.
[[noreturn]] void fail_to_write(const std::filesystem::path& path);

}  // namespace melisma::hub
