#include "backends/gpu/shared_library.h"

#include <dlfcn.h>

#include "core/backend.h"
#include "core/fail.h"

namespace melisma::gpu {

SharedLibrary::SharedLibrary(const char* api, std::string file)
    : api_(api), file_(std::move(file)), handle_(dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw NoDriver(fmt::format("{}: no driver: {}", api, dlerror()));
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail(ErrorKind::device, "{}: {} is too old: no {}", api_, file_, name);
  return address;
}

}  // namespace melisma::gpu
