#include "weights/model_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace melisma {

std::string quote(std::string_view text) {
  constexpr size_t kMaxBytes = 80;
  return fmt::format("{:?}{}", text.substr(0, kMaxBytes), text.size() > kMaxBytes ? "..." : "");
}

ModelFile::ModelFile(const std::filesystem::path& path) : name_(path.string()) {
  std::error_code error;
  const size_t size = std::filesystem::file_size(path, error);  // Fails for pipes and folders.
  if (error) reject(name_, "cannot be read: {}", error.message());
  if (size == 0) reject(name_, "the file is empty");

  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void* start =
      descriptor < 0 ? MAP_FAILED : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  error.assign(errno, std::generic_category());
  if (descriptor >= 0) close(descriptor);
  if (start == MAP_FAILED) reject(name_, "cannot be read: {}", error.message());
  mapping_.reset(start, [size](void* address) { munmap(address, size); });
  bytes_ = {static_cast<const char*>(start), size};

  if (bytes_.starts_with("version https://git-lfs")) {
    reject(name_, "a Git LFS pointer, not the file itself; run `git lfs pull` in its repository");
  }
}

std::shared_ptr<const void> ModelFile::lend(std::string_view part) const {
  const size_t begin = part.data() - bytes_.data();
  const size_t end = begin + part.size();
  return {part.data(), [mapping = mapping_, begin, end](const void*) {
            if (!mapping) return;
            const size_t first_page = begin - begin % sysconf(_SC_PAGESIZE);
            madvise(static_cast<char*>(mapping.get()) + first_page, end - first_page,
                    MADV_DONTNEED);
          }};
}

void require_at_most(const ModelFile& file, size_t bytes) {
  if (file.bytes().size() <= bytes) return;
  reject(file.name(), "{} bytes, where the limit is {}", file.bytes().size(), bytes);
}

std::string_view FileCursor::take(uint64_t size) {
  if (size > file_.bytes().size() - offset_) {
    reject(file_.name(), "truncated: it ends within the {} bytes from byte {}", size, offset_);
  }
  offset_ += size;
  return file_.bytes().substr(offset_ - size, size);
}

std::string_view FileCursor::take_line() {
  const size_t size = std::min(file_.bytes().find('\n', offset_), file_.bytes().size()) - offset_;
  return take(size + 1).substr(0, size);
}

int32_t FileCursor::read_within(std::string_view label, int32_t least, int32_t most) {
  const auto value = read<int32_t>();
  if (value < least || value > most) {
    reject(file_.name(), "damaged at byte {}: {} is {}, not {} to {}", offset_ - sizeof(value),
           label, value, least, most);
  }
  return value;
}

}  // namespace melisma
