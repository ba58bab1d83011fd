// What a machine must have for the CUDA kernels to run, and to run fast.
#pragma once

#include <optional>
#include <string>

#include "backends/cuda/context.h"

namespace melisma::cuda {

/// Throws Error (device), naming the driver or the card, if either is too old.
void require_driver_and_card(CUdevice device);

/// For a status of loading the kernels: throws Error (device) with its true cause.
void require_loaded(CUresult status, CUdevice device);

struct CublasFile {
  std::string path;  ///< As dlopen takes it.
  int version = 0;   ///< Its major one.
};

/// The newest cuBLASLt that the driver can run: on the loader's path, in pip's folders, or in the
/// toolkit's. It is loaded.
std::optional<CublasFile> find_cublas();

}  // namespace melisma::cuda
