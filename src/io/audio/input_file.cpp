#include "io/audio/input_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "core/fail.h"

namespace melisma::io {
namespace {

constexpr size_t kMaxPeekedBytes = 16 << 20;
constexpr size_t kCopyBytes = 64 << 10;

}  // namespace

InputFile::InputFile(const std::filesystem::path& path)
    : name_(path == "-" ? "standard input" : path.string()),
      descriptor_(path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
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

int64_t InputFile::read_at(std::span<char> bytes, int64_t position) const {
  if (!memory_.empty()) {
    const size_t start = std::min<size_t>(position, memory_.size());
    return static_cast<int64_t>(memory_.copy(bytes.data(), bytes.size(), start));
  }
  while (true) {
    const ssize_t count =
        size_ ? ::pread(descriptor_.get(), bytes.data(), bytes.size(), start_ + position)
              : ::read(descriptor_.get(), bytes.data(), bytes.size());
    if (count >= 0) return count;
    if (errno == EAGAIN) {  // Whoever shares our standard input has made it non-blocking.
      pollfd request{descriptor_.get(), POLLIN, 0};
      ::poll(&request, 1, -1);
    } else if (errno != EINTR) {
      return -errno;
    }
  }
}

/// Shrinks `bytes` to what one read gives.
void InputFile::read_or_fail(std::string& bytes, int64_t position) const {
  const int64_t count = read_at(bytes, position);
  if (count < 0) fail(ErrorKind::audio, "{}: {}", name_, system_error_text());
  bytes.resize(count);
}

std::string InputFile::peek(int64_t offset, size_t count) {
  std::string bytes;
  if (size_) {
    bytes.resize(offset < *size_ ? count : 0);
    read_or_fail(bytes, offset);
    return bytes;
  }
  const size_t end = offset + count;
  while (peeked_.size() < end && end <= kMaxPeekedBytes) {
    bytes.resize(kCopyBytes);
    read_or_fail(bytes, 0);
    if (bytes.empty()) break;
    peeked_ += bytes;
  }
  return std::cmp_less(offset, peeked_.size()) ? peeked_.substr(offset, count) : "";
}

int64_t InputFile::read(std::span<char> bytes) {
  const int64_t count =
      std::cmp_less(position_, peeked_.size())
          ? static_cast<int64_t>(peeked_.copy(bytes.data(), bytes.size(), position_))
          : read_at(bytes, position_);
  if (count > 0) position_ += count;
  return count;
}

void InputFile::spool() {
  const char* variable = std::getenv("TMPDIR");
  const std::string folder = variable && *variable ? variable : "/tmp";
  const auto fail_to_copy = [&] {
    fail(ErrorKind::audio,
         "{}: this format cannot be read from a pipe, and a copy in {} failed: {}", name_, folder,
         system_error_text());
  };
  std::string path = folder + "/melisma-XXXXXX";
  Descriptor copy(::mkostemp(path.data(), O_CLOEXEC));
  if (!copy.is_open()) fail_to_copy();
  ::unlink(path.c_str());

  int64_t size = 0;
  for (std::string bytes = std::exchange(peeked_, {}); !bytes.empty(); read_or_fail(bytes, 0)) {
    if (!copy.write(bytes)) fail_to_copy();
    size += static_cast<int64_t>(bytes.size());
    bytes.resize(kCopyBytes);
  }
  descriptor_ = std::move(copy);
  size_ = size;
}

uint64_t read_number(std::string_view bytes, bool big_endian) {
  uint64_t number = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    number = number << 8 | static_cast<uint8_t>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return number;
}

}  // namespace melisma::io
