#include "backends/cuda/requirements.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "core/fail.h"

namespace melisma::cuda {
namespace {

namespace fs = std::filesystem;

constexpr int kToolkit = CUDA_VERSION / 1000;
constexpr int kLeastCapability = 75;

/// The newest CUDA that it runs, as 1000 major + 10 minor.
int driver_version() {
  int version = 0;
  check(api().cuDriverGetVersion(&version), "query the driver");
  return version;
}

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

/// 10 major + minor.
int capability_of(CUdevice device) {
  int capability = 0;
  for (const auto part : {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                          CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR}) {
    int value = 0;
    check(api().cuDeviceGetAttribute(&value, part, device), "query the device");
    capability = 10 * capability + value;
  }
  return capability;
}

/// Those of the environment that holds this code, as a package or as a program, or that is active.
std::vector<fs::path> python_package_folders() {
  std::vector<fs::path> folders;
  std::vector<fs::path> environments;
  std::error_code absent;
  if (Dl_info module{};
      dladdr(&kToolkit, &module) != 0 && module.dli_fname != nullptr && module.dli_fname[0] == '/')
    folders.push_back(fs::path(module.dli_fname).parent_path().parent_path());
  // The program is in an environment's bin, or in a folder among its packages.
  const fs::path above_program =
      fs::read_symlink("/proc/self/exe", absent).parent_path().parent_path();
  folders.push_back(above_program);
  environments.push_back(above_program);
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (const char* value = std::getenv(variable)) environments.emplace_back(value);
  }
  for (const fs::path& environment : environments) {
    for (fs::directory_iterator each(environment / "lib", absent), end; !absent && each != end;
         each.increment(absent)) {
      if (each->path().filename().string().starts_with("python3"))
        folders.push_back(each->path() / "site-packages");
    }
  }
  return folders;
}

}  // namespace

void require_driver_and_card(CUdevice device) {
  if (const int version = driver_version(); version / 1000 < kToolkit) {
    fail(ErrorKind::device,
         "cuda: the driver is too old: it runs CUDA {}, and this build needs {}{}; update it{}",
         version_text(version), kToolkit,
         kToolkit == 12   ? ", which came with driver 525"
         : kToolkit == 13 ? ", which came with driver 580"
                          : "",
         version >= 12000 ? fmt::format(", or build melisma with CUDA {}", version / 1000) : "");
  }
  if (const int capability = capability_of(device); capability < kLeastCapability) {
    fail(
        ErrorKind::device,
        "cuda: the card is too old: it has compute capability {}.{}, and 7.5 is needed; try opencl",
        capability / 10, capability % 10);
  }
}

void require_loaded(CUresult status, CUdevice device) {
  if (status == CUDA_ERROR_UNSUPPORTED_PTX_VERSION || status == CUDA_ERROR_NO_BINARY_FOR_GPU ||
      status == CUDA_ERROR_JIT_COMPILER_NOT_FOUND ||
      status == CUDA_ERROR_JIT_COMPILATION_DISABLED) {
    fail(ErrorKind::device,
         "cuda: this build has no machine code for sm_{0}, and the driver, which runs CUDA {1}, "
         "will not compile that of "
         "CUDA {2}; update it, or build with -DMELISMA_CUDA_ARCHITECTURES={0}",
         capability_of(device), version_text(driver_version()), version_text(CUDA_VERSION));
  }
  check(status, "load the kernels");
}

std::optional<CublasFile> find_cublas() {
  std::vector<fs::path> folders = {""};
  for (const fs::path& packages : python_package_folders()) {
    folders.push_back(packages / "nvidia/cu13/lib");
    folders.push_back(packages / "nvidia/cublas/lib");
  }
  const char* toolkit = std::getenv("CUDA_HOME");
  folders.push_back(fs::path(toolkit != nullptr ? toolkit : "/usr/local/cuda") / "lib64");
  for (const int version : {13, 12}) {
    if (version > driver_version() / 1000) continue;
    for (const fs::path& folder : folders) {
      const fs::path path = folder / fmt::format("libcublasLt.so.{}", version);
      if (dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL) != nullptr)
        return CublasFile{path.string(), version};
    }
  }
  return {};
}

}  // namespace melisma::cuda
