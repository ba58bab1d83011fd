#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "core/descriptor.h"
#include "melisma/audio.h"

namespace melisma::io {

/// Carries what a stall handler threw past readers, which would take an Error for damage.
struct Interruption {
  std::exception_ptr cause;
};

/// Runs `work`, and throws the cause in place of an Interruption.
template <class Work>
auto unwrapped(const Work& work) {
  try {
    return work();
  } catch (const Interruption& interruption) {
    std::rethrow_exception(interruption.cause);
  }
}

/// The bytes of a file, a pipe, standard input or memory, for any number of readers. FFmpeg reads
/// through this and never sees a path, so no name can be taken for a URL.
///
/// A pipe's bytes are kept so that they can be read again: a few megabytes in memory, and beyond
/// that in a nameless temporary file.
class InputFile {
 public:
  /// `-` is standard input. Throws Error (audio) for what is missing, empty or a folder.
  explicit InputFile(const std::filesystem::path& path, std::function<void()> on_stall = {});
  /// `bytes` must outlive it.
  InputFile(std::span<const std::byte> bytes, std::string name);
  /// A regular file of `size` bytes, more than 0. Its position is neither used nor moved.
  InputFile(Descriptor file, int64_t size, std::string name)
      : name_(std::move(name)), descriptor_(std::move(file)), size_(size) {}

  /// It is called every 25 ms while a pipe has nothing, and what it throws comes out of the read as
  /// an Interruption.
  void on_stall(std::function<void()> handler) { on_stall_ = std::move(handler); }

  /// Whether its readers are to take as little at a time as they can.
  bool is_live() const { return is_live_; }
  void make_live() { is_live_ = true; }

  /// What messages call it.
  const std::string& name() const { return name_; }
  /// Nothing for a pipe.
  std::optional<int64_t> size() const { return size_; }

  /// The number of bytes that one read from `offset` gave, 0 at the end, or minus errno.
  int64_t read(int64_t offset, std::span<char> bytes);
  /// `count` bytes from `offset`, or fewer at the end. A pipe shows only a few megabytes ahead.
  std::string peek(int64_t offset, size_t count);

  /// Gives a pipe a size, by reading all of it. Must come before `stop_keeping`.
  void spool();
  /// From now on there is one reader, whose `release` takes effect.
  void stop_keeping() { keeping_ = false; }
  /// The reader needs nothing before `offset` again.
  void release(int64_t offset);

 private:
  int64_t receive();
  int64_t await_bytes(std::span<char> bytes);
  void spill();
  int64_t recent_start() const { return received_ - std::ssize(recent_); }

  std::string name_;
  Descriptor descriptor_{-1};
  std::string_view memory_;  ///< Read in place of the descriptor, unless it is empty.
  std::optional<int64_t> size_;
  int64_t start_ = 0;  ///< Standard input may be a file that is already part-way read.

  // Of a pipe.
  std::function<void()> on_stall_;
  int64_t received_ = 0;
  std::string recent_;  ///< The last bytes received.
  Descriptor spilled_{-1};
  bool is_live_ = false;
  bool keeping_ = true;
  bool ended_ = false;
};

/// $TMPDIR, or else /tmp.
std::string temporary_folder();
/// A new file there, which goes when it is closed. Not open, with errno set, if that fails.
Descriptor make_nameless_file();

/// The unsigned number that up to eight bytes spell.
uint64_t read_number(std::string_view bytes, bool big_endian);

}  // namespace melisma::io
