#include "backends/cpu/system.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "core/backend.h"
#include "core/fail.h"

namespace melisma::cpu {
namespace {

constexpr size_t kHugePage = size_t{2} << 20U;

[[noreturn]] void out_of_memory(size_t size) {
  throw OutOfMemory(fmt::format("cpu: out of memory: cannot allocate {} bytes", size));
}

}  // namespace

std::shared_ptr<void> allocate_aligned(size_t size) {
  if (size < kHugePage) {
    void* memory = nullptr;
    if (posix_memalign(&memory, 64, std::max<size_t>(size, 1)) != 0) out_of_memory(size);
    return {memory, std::free};
  }
  const size_t mapped = size + kHugePage;
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) out_of_memory(size);
  void* aligned = start;
  size_t room = mapped;
  std::align(kHugePage, size, aligned, room);
  ask_for_huge_pages(aligned, size / kHugePage * kHugePage);
  return {aligned, [start, mapped](void*) { munmap(start, mapped); }};
}

int64_t physical_memory() { return int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE); }

}  // namespace melisma::cpu
