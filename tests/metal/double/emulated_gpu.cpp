#include "metal/double/emulated_gpu.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <numbers>
#include <stdexcept>
#include <vector>

#include "emulator/simt.h"

namespace melisma::metal_double {
namespace {

/// For each thread of the running group, a digest of what it passed to matrix operations.
thread_local std::vector<uint64_t> digests;

void require_uniform_matrix_operations() {
  for (size_t lane = 0; lane < digests.size(); ++lane) {
    if (digests[lane] != digests[lane - lane % simt::kWarpSize]) {
      throw std::logic_error("the threads of a SIMD group disagreed on a matrix operation");
    }
  }
}

}  // namespace

const Entry* Program::find(const std::string& kernel) const {
  return static_cast<const Entry*>(dlsym(handle, ("entry_" + kernel).c_str()));
}

Program compile(std::string_view source, bool has_simd_groups) {
  std::filesystem::create_directories(MELISMA_METAL_CACHE);
  const std::string path = fmt::format("{}/{}.metal", MELISMA_METAL_CACHE, getpid());
  std::ofstream(path) << source;
  const std::string command =
      fmt::format("python3 '{}' '{}' '{}' '{}' {} 2>&1", MELISMA_METAL_COMPILER, MELISMA_CLANG,
                  MELISMA_METAL_CACHE, path, has_simd_groups ? "-DEMULATOR_HAS_SIMD_GROUPS" : "");
  std::FILE* pipe = popen(command.c_str(), "r");
  if (pipe == nullptr) return {.messages = "cannot run " + command};
  std::string output;
  for (int letter = 0; (letter = std::fgetc(pipe)) != EOF;) output += static_cast<char>(letter);
  const bool is_built = pclose(pipe) == 0;
  std::filesystem::remove(path);
  if (!is_built) return {.messages = output};
  void* handle = dlopen(output.c_str(), RTLD_NOW);
  return {handle, handle == nullptr ? dlerror() : ""};
}

void dispatch(const Entry& kernel, void** buffers, int groups, int threads) {
  const char* setting = std::getenv("MELISMA_EMULATOR_ORDER");
  const bool is_reversed = setting != nullptr && std::string_view(setting) == "reverse";
  for (int step = 0; step < groups; ++step) {
    const int group = is_reversed ? groups - 1 - step : step;
    std::fill(kernel.group_memory, kernel.end_of_group_memory, std::byte{0xFF});  // NaN
    digests.assign(threads, 0);
    simt::run_group(threads, is_reversed ? simt::Order::reverse : simt::Order::forward,
                    [&] { kernel.run(buffers, group, simt::thread_index()); });
    require_uniform_matrix_operations();
  }
}

// What language/metal_stdlib calls.
extern "C" {

int emulator_simd_lane() { return simt::thread_index() % simt::kWarpSize; }
void emulator_barrier(int site) { simt::barrier(site); }

float emulator_shuffle(float value, int source_lane, int site) {
  return simt::shuffle(value, source_lane, site);
}

bool emulator_acts_for_simd_group(uint64_t arguments) {
  const int lane = simt::thread_index();
  digests[lane] = digests[lane] * 0x9E3779B97F4A7C15U + arguments;
  return lane % simt::kWarpSize == 0;
}

float emulator_sinpi(float x) { return static_cast<float>(std::sin(std::numbers::pi * x)); }
float emulator_cospi(float x) { return static_cast<float>(std::cos(std::numbers::pi * x)); }
}

}  // namespace melisma::metal_double
