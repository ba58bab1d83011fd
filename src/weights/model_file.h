#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "core/fail.h"

namespace melisma {

/// Throws Error (model) as `file: cause`.
template <class... Args>
[[noreturn]] void reject(std::string_view file, fmt::format_string<Args...> cause, Args&&... args) {
  fail(ErrorKind::model, "{}: {}", file, fmt::format(cause, std::forward<Args>(args)...));
}

/// Text from a file, made fit for a one-line message: shortened, escaped and in quotes.
std::string quote(std::string_view text);

/// A file of a model, mapped read-only. Copies share the mapping.
class ModelFile {
 public:
  /// Also refuses an empty file, and a Git LFS pointer that stands in for the real one.
  explicit ModelFile(const std::filesystem::path& path);
  /// Bytes that are in memory already, and outlive this and whatever it lends.
  ModelFile(std::string name, std::string_view bytes) : name_(std::move(name)), bytes_(bytes) {}

  const std::string& name() const { return name_; }
  std::string_view bytes() const { return bytes_; }

  /// Keeps `part`, which lies in bytes(), readable. Its pages leave resident memory with the last
  /// copy of the pointer; reading them again brings them back.
  std::shared_ptr<const void> lend(std::string_view part) const;

 private:
  std::string name_;
  std::string_view bytes_;
  std::shared_ptr<void> mapping_;
};

}  // namespace melisma
