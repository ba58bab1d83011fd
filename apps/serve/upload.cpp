#include "upload.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include "api_error.h"

namespace melisma::serve {
namespace {

/// Holds whatever OpenAI's own service takes, which is 25 MB.
constexpr uint64_t kMaxBytesInMemory = 32 << 20;

[[noreturn]] void fail_to(std::string_view verb) {
  const std::string cause = io::system_error_text();
  throw ApiError(500,
                 fmt::format("cannot {} an upload in {}: {}", verb, io::temporary_folder(), cause));
}

}  // namespace

bool Allowance::take(int64_t bytes) {
  for (int64_t left = left_; left >= bytes;) {
    if (left_.compare_exchange_weak(left, left - bytes)) return true;
  }
  return false;
}

Upload::Upload(UploadSpace& space, uint64_t stated_bytes) : space_(space) {
  if (stated_bytes > kMaxBytesInMemory) return;
  const size_t size = stated_bytes > 0 ? stated_bytes : kMaxBytesInMemory;
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (pages != MAP_FAILED) memory_ = {static_cast<char*>(pages), size};
}

void Upload::append(std::string_view bytes) {
  const int64_t count = std::ssize(bytes);
  if (count == 0) return;
  if (!space_.total.take(count)) {
    throw ApiError(429, "the server holds all the uploads that it can; try again", {},
                   "queue_full");
  }
  size_ += count;
  if (size_ > std::ssize(memory_) || !space_.memory.take(count)) return spill(bytes);
  bytes.copy(memory_.data() + in_memory_, count);
  in_memory_ += count;
}

void Upload::spill(std::string_view more) {
  if (!file_.is_open()) file_ = io::make_nameless_file();
  if (!file_.is_open() || !file_.write({memory_.data(), static_cast<size_t>(in_memory_)}) ||
      !file_.write(more)) {
    fail_to("keep");
  }
  release_memory();
}

io::InputFile Upload::open(const std::string& name) const {
  if (!file_.is_open()) return {std::as_bytes(memory_.first(in_memory_)), name};
  io::Descriptor copy(fcntl(file_.get(), F_DUPFD_CLOEXEC, 0));
  if (!copy.is_open()) fail_to("read");
  return {std::move(copy), size_, name};
}

void Upload::release_memory() {
  if (!memory_.empty()) munmap(memory_.data(), memory_.size());
  memory_ = {};
  space_.memory.give_back(std::exchange(in_memory_, 0));
}

void Upload::clear() {
  release_memory();
  file_ = io::Descriptor(-1);
  space_.total.give_back(std::exchange(size_, 0));
}

}  // namespace melisma::serve
