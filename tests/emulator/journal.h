// Lets a test see what reached the emulator. Link with the dynamic loader's library.
#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>
#include <vector>

/// The emulator defines this.
extern "C" void melisma_emulator_take_journal(std::vector<std::string>& events);

namespace melisma::simt {

/// The events since the last call; the first call starts the record. One is `allocate`, `free`,
/// `upload`, `download`, `wait`, `capture`, `graph` for a replay, `cublaslt`, or `launch NAME`.
/// What a capture takes in is not listed. A CUDA device must have been opened.
inline std::vector<std::string> take_journal() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  void* function = library != nullptr ? dlsym(library, "melisma_emulator_take_journal") : nullptr;
  if (function == nullptr) throw std::logic_error("the emulator is not loaded");
  std::vector<std::string> events;
  reinterpret_cast<decltype(&melisma_emulator_take_journal)>(function)(events);
  return events;
}

}  // namespace melisma::simt
