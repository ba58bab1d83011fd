#include "nn/packed_cache.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <future>
#include <set>

#include "core/arithmetic.h"
#include "core/descriptor.h"

namespace melisma::nn {
namespace {

namespace fs = std::filesystem;

/// A file is these: this header, its entries, and their bytes, each padded to kAlignment.
struct CacheHeader {
  uint64_t source = 0;
  int64_t entries = 0;
  int64_t bytes = 0;
  uint64_t checksum = 0;
};

constexpr int64_t kAlignment = 256;
constexpr int64_t kMostEntries = 1 << 16;
/// So much is read at a time, and checked while it is in the core's cache.
constexpr int64_t kChunk = 256 << 10;
constexpr std::string_view kExtension = ".packed";

uint64_t mixed(uint64_t value) {
  value = (value ^ value >> 31U) * 0x9E3779B97F4A7C15;
  return value ^ value >> 29U;
}

/// Fletcher's sums, in lanes. Those of a file's chunks are added, so any thread may take any chunk.
uint64_t checksum_of(std::span<const std::byte> chunk, uint64_t number) {
  using Pair = uint64_t __attribute__((vector_size(16)));
  std::array<Pair, 2> sums{};
  std::array<Pair, 2> totals{};
  const auto add = [&](const std::byte* bytes) {
    Pair first;
    Pair second;
    std::memcpy(&first, bytes, sizeof first);
    std::memcpy(&second, bytes + sizeof first, sizeof second);
    totals[0] += sums[0] += first;
    totals[1] += sums[1] += second;
  };
  for (; chunk.size() >= sizeof sums; chunk = chunk.subspan(sizeof sums)) add(chunk.data());
  std::array<std::byte, sizeof sums> rest{};
  std::ranges::copy(chunk, rest.begin());
  add(rest.data());
  uint64_t hash = mixed(number + 1);
  for (const Pair& pair : {sums[0], sums[1], totals[0], totals[1]})
    hash = mixed(mixed(hash + pair[0]) + pair[1]);
  return hash;
}

uint64_t hash_of(std::string_view text) {
  return checksum_of(std::as_bytes(std::span(text)), text.size());
}

/// Of a fixed matrix as this program packs it here, which tells layouts and instruction sets apart.
uint64_t packing_of(const Device& device) {
  const Shape shape = {70, 100, 3};
  std::vector<float> values(shape.count());
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>(mixed(i) % 1999) / 999 - 1;
  uint64_t hash = 0;
  for (const ops::Precision precision : {ops::Precision::int8, ops::Precision::f16}) {
    const Tensor storage = ops::pack(Tensor::from(device, shape, values), precision).storage;
    std::vector<std::byte> bytes(storage.count());
    storage.download(bytes);
    hash = checksum_of(bytes, hash);
  }
  return hash;
}

/// Of the names, sizes, inodes and times of change of a model's files. None if one is so new that
/// its next change could get the same time.
std::optional<uint64_t> state_of(const fs::path& model) {
  constexpr time_t kSettledSeconds = 2;
  std::error_code failure;
  std::set<fs::path> paths = {model};
  for (fs::directory_iterator each(model, failure), end; !failure && each != end;
       each.increment(failure))
    paths.insert(each->path());
  std::string state = MELISMA_VERSION;
  for (const fs::path& path : paths) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    if (status.st_ctime + kSettledSeconds > time(nullptr)) return {};
    state += fmt::format("\n{} {} {} {} {}", path.string(), status.st_size, status.st_ino,
                         status.st_ctime, status.st_mtime);
  }
  return hash_of(state);
}

bool read_at(const Descriptor& file, std::span<std::byte> bytes, int64_t offset) {
  return pread(file.get(), bytes.data(), bytes.size(), offset) == std::ssize(bytes);
}

bool write_at(const Descriptor& file, std::span<const std::byte> bytes, int64_t offset) {
  return pwrite(file.get(), bytes.data(), bytes.size(), offset) == std::ssize(bytes);
}

/// Those of models that are gone, and what a killed process left.
void remove_unused(const fs::path& folder) {
  const auto oldest = fs::file_time_type::clock::now() - std::chrono::days(30);
  std::error_code failure;
  for (fs::directory_iterator each(folder, failure), end; !failure && each != end;
       each.increment(failure)) {
    std::error_code gone;
    if (each->path().extension() == kExtension && each->last_write_time(gone) < oldest)
      fs::remove(*each, gone);
  }
}

}  // namespace

fs::path PackedCache::usual_folder() {
  if (const char* own = std::getenv("MELISMA_PACKED_CACHE")) return own;
  for (const auto& [variable, below] :
       {std::pair("XDG_CACHE_HOME", "melisma"), {"HOME", ".cache/melisma"}}) {
    const char* top = std::getenv(variable);
    if (top != nullptr && *top != '\0') return fs::path(top) / below / "packed";
  }
  return {};
}

PackedCache::PackedCache(const fs::path& folder, const fs::path& model, const Device& device,
                         int64_t least_bytes)
    : device_(device), least_bytes_(least_bytes) {
  std::error_code failure;
  const fs::path real = fs::canonical(model, failure);
  const std::optional<uint64_t> state = failure || folder.empty() ? std::nullopt : state_of(real);
  if (!state) return;
  source_ = *state + packing_of(device);
  file_ = folder / fmt::format("{:016x}{}", hash_of(real.string()) + source_ - *state, kExtension);
}

bool PackedCache::read() {
  const Descriptor file(open(file_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  CacheHeader header;
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || status.st_uid != geteuid() ||
      !read_at(file, std::as_writable_bytes(std::span(&header, 1)), 0) ||
      header.source != source_ || header.entries <= 0 || header.entries > kMostEntries) {
    return false;
  }
  stored_entries_.resize(header.entries);
  const auto index = std::as_writable_bytes(std::span(stored_entries_));
  const int64_t first = int64_t{sizeof header} + std::ssize(index);
  if (header.bytes <= 0 || header.bytes != status.st_size - first ||
      !read_at(file, index, sizeof header))
    return false;

  stored_ = Tensor::empty(device_, {header.bytes}, DType::i8);
  const auto read_chunks = [&](int64_t begin, int64_t end) {
    std::vector<std::byte> buffer(kChunk);
    uint64_t checksum = 0;
    for (int64_t at = begin; at < end; at += kChunk) {
      const auto chunk = std::span(buffer).first(std::min(kChunk, end - at));
      if (!read_at(file, chunk, first + at)) break;
      checksum += checksum_of(chunk, at);
      stored_.slice(0, at, at + std::ssize(chunk)).upload(chunk);
    }
    return checksum;
  };
  const int64_t middle = header.bytes / kChunk / 2 * kChunk;
  std::future<uint64_t> later = std::async(read_chunks, middle, header.bytes);
  const uint64_t earlier = read_chunks(0, middle);
  return checksum_of(index, UINT64_MAX) + earlier + later.get() == header.checksum;
}

Tensor PackedCache::storage(std::string_view label, const std::function<Tensor()>& pack) {
  if (file_.empty()) return pack();
  const size_t next = entries_.size();
  if (next == 0) {  // Not before, so that whatever else a load has begun goes on beside this.
    is_outdated_ = !read();
    if (is_outdated_) stored_ = {};
    std::error_code absent;
    fs::last_write_time(file_, fs::file_time_type::clock::now(), absent);
  }
  const uint64_t hash = hash_of(label);
  is_outdated_ |= next >= stored_entries_.size() || stored_entries_[next].label != hash;
  if (is_outdated_) {
    given_.push_back(pack());
  } else {
    const int64_t size = stored_entries_[next].size;
    given_.push_back(stored_.slice(0, 0, size));
    stored_ = stored_.slice(0, round_up(size, kAlignment), stored_.count());
  }
  entries_.push_back({hash, given_.back().count()});
  return given_.back();
}

void PackedCache::save() const {
  const auto index = std::as_bytes(std::span(entries_));
  CacheHeader header{source_, std::ssize(entries_), 0, checksum_of(index, UINT64_MAX)};
  for (const Entry& entry : entries_) header.bytes += round_up(entry.size, kAlignment);
  if (!is_outdated_ || header.bytes < least_bytes_) return;
  std::error_code failure;
  fs::create_directories(file_.parent_path(), failure);
  remove_unused(file_.parent_path());
  const fs::space_info space = fs::space(file_.parent_path(), failure);
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  // It never fills a disk, nor passes a limit whose signal would end the process.
  if (failure || std::min<uintmax_t>(space.available, limit.rlim_cur) / 4 <
                     static_cast<uintmax_t>(header.bytes))
    return;
  std::string draft = (file_.parent_path() / "XXXXXX").string().append(kExtension);
  const Descriptor file(mkostemps(draft.data(), static_cast<int>(kExtension.size()), O_CLOEXEC));
  if (file.get() < 0) return;

  const int64_t first = int64_t{sizeof header} + std::ssize(index);
  bool is_written = write_at(file, index, sizeof header);
  std::vector<std::byte> chunk;
  int64_t at = 0;
  const auto flush = [&] {
    header.checksum += checksum_of(chunk, at);
    is_written = is_written && write_at(file, chunk, first + at);
    at += std::ssize(chunk);
    chunk.clear();
  };
  for (Tensor rest : given_) {
    while (rest.count() > 0) {
      const int64_t held = std::ssize(chunk);
      const int64_t size = std::min(rest.count(), kChunk - held);
      chunk.resize(held + round_up(size, kAlignment));
      rest.slice(0, 0, size).download(std::span(chunk).subspan(held, size));
      rest = rest.slice(0, size, rest.count());
      if (std::ssize(chunk) == kChunk) flush();
    }
  }
  if (!chunk.empty()) flush();
  if (is_written && write_at(file, std::as_bytes(std::span(&header, 1)), 0))
    fs::rename(draft, file_, failure);
  fs::remove(draft, failure);
}

}  // namespace melisma::nn
