#include "backends/cuda/context.h"

#include "core/backend.h"
#include "core/fail.h"

namespace melisma::cuda {

const Api& api() {
  static const Api loaded;
  return loaded;
}

void check(CUresult status, std::string_view action, std::string_view object) {
  if (status == CUDA_SUCCESS) return;
  const char* cause = nullptr;
  api().cuGetErrorString(status, &cause);
  const std::string message = fmt::format("cuda: cannot {}{}: {}", action, object,
                                          cause != nullptr ? cause : "unknown error");
  if (status == CUDA_ERROR_OUT_OF_MEMORY) throw OutOfMemory(message);
  throw Error(ErrorKind::device, message);
}

Context::Context(CUdevice device) : device_(device) {
  check(api().cuDevicePrimaryCtxRetain(&context_, device), "open the device");
}

Context::~Context() { api().cuDevicePrimaryCtxRelease(device_); }

}  // namespace melisma::cuda
