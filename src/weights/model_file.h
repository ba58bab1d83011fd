#pragma once

#include <bit>
#include <cstring>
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

/// Throws if the file has more bytes.
void require_at_most(const ModelFile& file, size_t bytes);

/// A little-endian value at any alignment.
template <class T>
T read_unaligned(const char* bytes) {
  static_assert(std::endian::native == std::endian::little);
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

/// Reads a file from its start, and throws rather than pass its end.
class FileCursor {
 public:
  explicit FileCursor(const ModelFile& file) : file_(file) {}

  const ModelFile& file() const { return file_; }
  size_t offset() const { return offset_; }
  bool at_end() const { return offset_ == file_.bytes().size(); }

  std::string_view take(uint64_t size);
  /// Without its line feed.
  std::string_view take_line();
  template <class T>
  T read() {
    return read_unaligned<T>(take(sizeof(T)).data());
  }
  /// Throws, saying what the number is for, unless it is within the limits.
  int32_t read_within(std::string_view label, int32_t least, int32_t most);

 private:
  const ModelFile& file_;
  size_t offset_ = 0;
};

}  // namespace melisma
