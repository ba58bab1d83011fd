#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "io/descriptor.h"

namespace melisma::io {

/// The bytes of a file, a pipe, standard input or memory. FFmpeg reads through this and never sees
/// a path, so no name can be taken for a URL.
class InputFile {
 public:
  /// `-` is standard input. Throws Error (audio) for what is missing, empty or a folder.
  explicit InputFile(const std::filesystem::path& path);
  /// `bytes` must outlive it.
  InputFile(std::span<const std::byte> bytes, std::string name);

  /// What messages call it.
  const std::string& name() const { return name_; }
  /// Nothing for a pipe.
  std::optional<int64_t> size() const { return size_; }
  int64_t position() const { return position_; }

  /// Up to `count` bytes from `offset`, for looking at headers before the first read. A pipe shows
  /// only its first few megabytes.
  std::string peek(int64_t offset, size_t count);
  /// The number of bytes read, 0 at the end, or minus errno.
  int64_t read(std::span<char> bytes);
  /// Needs a size.
  void seek(int64_t position) { position_ = position; }
  /// Gives a pipe a size, by copying all of it to a nameless temporary file before the first read.
  void spool();

 private:
  int64_t read_at(std::span<char> bytes, int64_t position) const;
  void read_or_fail(std::string& bytes, int64_t position) const;

  std::string name_;
  Descriptor descriptor_{-1};
  std::string_view memory_;  ///< Read in place of the descriptor, unless it is empty.
  std::optional<int64_t> size_;
  int64_t start_ = 0;  ///< Standard input may be a file that is already part-way read.
  int64_t position_ = 0;
  std::string peeked_;  ///< The first bytes of a pipe.
};

/// The unsigned number that up to eight bytes spell.
uint64_t read_number(std::string_view bytes, bool big_endian);

}  // namespace melisma::io
