#include "io/audio/input_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/fail.h"

namespace melisma::io {
namespace {

constexpr int64_t kMaxBytesInMemory = 16 << 20;
constexpr size_t kPipeBytes = 64 << 10;

constexpr int kStallMilliseconds = 25;

/// One read, at `offset` if there is one. Returns the number of bytes, or minus errno.
int64_t read_some(const Descriptor& file, std::optional<int64_t> offset, std::span<char> bytes) {
  while (true) {
    const ssize_t count = offset ? ::pread(file.get(), bytes.data(), bytes.size(), *offset)
                                 : ::read(file.get(), bytes.data(), bytes.size());
    if (count >= 0) return count;
    if (errno != EINTR) return -errno;
  }
}

}  // namespace

// Without O_NONBLOCK, opening a named pipe would wait for its writer.
InputFile::InputFile(const std::filesystem::path& path, std::function<void()> on_stall)
    : name_(path == "-" ? "standard input" : path.string()),
      descriptor_(path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)),
      on_stall_(std::move(on_stall)) {
  struct stat status {};
  if (!descriptor_.is_open() || ::fstat(descriptor_.get(), &status) != 0) {
    fail(ErrorKind::audio, "{}: {}", name_, system_error_text());
  }
  if (S_ISDIR(status.st_mode)) fail(ErrorKind::audio, "{}: is a folder, not an audio file", name_);
  if (S_ISREG(status.st_mode)) {
    start_ = ::lseek(descriptor_.get(), 0, SEEK_CUR);
    size_ = status.st_size - start_;
  }
  if (peek(0, 1).empty()) fail(ErrorKind::audio, "{}: is empty", name_);
}

InputFile::InputFile(std::span<const std::byte> bytes, std::string name)
    : name_(std::move(name)),
      memory_(reinterpret_cast<const char*>(bytes.data()), bytes.size()),
      size_(bytes.size()) {
  if (bytes.empty()) fail(ErrorKind::audio, "{}: is empty", name_);
}

int64_t InputFile::read(int64_t offset, std::span<char> bytes) {
  if (!memory_.empty()) {
    const size_t start = std::min<size_t>(offset, memory_.size());
    return static_cast<int64_t>(memory_.copy(bytes.data(), bytes.size(), start));
  }
  if (size_) return offset < *size_ ? read_some(descriptor_, start_ + offset, bytes) : 0;
  while (offset >= received_) {
    if (const int64_t count = receive(); count <= 0) return count;
  }
  if (offset < recent_start()) return read_some(spilled_, offset, bytes);
  return static_cast<int64_t>(recent_.copy(bytes.data(), bytes.size(), offset - recent_start()));
}

std::string InputFile::peek(int64_t offset, size_t count) {
  if (!size_ && offset > received_ + kMaxBytesInMemory) return {};
  std::string bytes(count, '\0');
  size_t filled = 0;
  while (filled < count) {
    const int64_t more =
        read(offset + static_cast<int64_t>(filled), std::span(bytes).subspan(filled));
    if (more < 0) fail(ErrorKind::audio, "{}: {}", name_, system_error_text());
    if (more == 0) break;
    filled += more;
  }
  bytes.resize(filled);
  return bytes;
}

int64_t InputFile::await_bytes(std::span<char> bytes) {
  // A named pipe reads as ended until its writer comes, so the first read needs poll's word. Later
  // ones go without where they cannot block, since on macOS poll may miss the writer's leaving.
  const bool may_try = received_ > 0 && (::fcntl(descriptor_.get(), F_GETFL) & O_NONBLOCK) != 0;
  while (true) {
    pollfd request{descriptor_.get(), POLLIN, 0};
    if (::poll(&request, 1, kStallMilliseconds) > 0 || may_try) {
      const int64_t count = read_some(descriptor_, std::nullopt, bytes);
      if (count != -EAGAIN) return count;
    }
    try {
      if (on_stall_) on_stall_();
    } catch (...) {
      throw Interruption{std::current_exception()};
    }
  }
}

/// Takes in what one read of the pipe gives, and returns as `read` does.
int64_t InputFile::receive() {
  if (ended_) return 0;
  if (keeping_ && std::ssize(recent_) > kMaxBytesInMemory) spill();
  std::array<char, kPipeBytes> bytes;
  const int64_t count = await_bytes(bytes);
  ended_ = count == 0;
  if (count > 0) {
    recent_.append(bytes.data(), count);
    received_ += count;
  }
  return count;
}

void InputFile::spill() {
  if (!spilled_.is_open()) spilled_ = make_nameless_file();
  if (!spilled_.is_open() || !spilled_.write(recent_)) {
    fail(ErrorKind::audio,
         "{}: this format cannot be read from a pipe, and a copy in {} failed: {}", name_,
         temporary_folder(), system_error_text());
  }
  recent_.clear();
}

void InputFile::spool() {
  while (!ended_) {
    if (receive() < 0) fail(ErrorKind::audio, "{}: {}", name_, system_error_text());
    spill();
  }
  spill();
  descriptor_ = std::move(spilled_);
  size_ = received_;
}

void InputFile::release(int64_t offset) {
  if (keeping_ || size_) return;
  const int64_t unneeded = offset - recent_start();
  // Waiting for half keeps the cost of moving the rest in proportion.
  if (unneeded > 0 && 2 * unneeded >= std::ssize(recent_)) recent_.erase(0, unneeded);
}

std::string temporary_folder() {
  const char* variable = std::getenv("TMPDIR");
  return variable && *variable ? variable : "/tmp";
}

Descriptor make_nameless_file() {
  std::string path = temporary_folder() + "/melisma-XXXXXX";
  Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (file.is_open()) ::unlink(path.c_str());
  return file;
}

uint64_t read_number(std::string_view bytes, bool big_endian) {
  uint64_t number = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    number = number << 8 | static_cast<uint8_t>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return number;
}

}  // namespace melisma::io
