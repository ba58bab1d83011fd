#include "emulator/emulated_kernels.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "emulator/ptx_twins.h"
// The module needs those first.
#include "backends/cuda/kernels.cu"
#include "gpu/kernel_list.h"

// The linker marks both ends of the section.
extern "C" unsigned char __start_simt_shared[], __stop_simt_shared[];

namespace melisma::simt {
namespace {

void list(BoundKernel& kernel, Source source) { kernel.sources.push_back(source); }
void list(BoundKernel& kernel, Target target) { kernel.targets.push_back(target); }
void list(BoundKernel& /*kernel*/, const auto& /*params*/) {}

template <class Params, class... Args>
BoundKernel bind_arguments(void (*kernel)(Args...), void** arguments) {
  static_assert(
      std::is_same_v<Params, std::tuple_element_t<sizeof...(Args) - 1, std::tuple<Args...>>>,
      "a kernel takes its struct last");
  const auto next = [&arguments] { return *arguments++; };
  const std::tuple<Args...> values{*static_cast<Args*>(next())...};  // Braces go left to right.
  BoundKernel bound = {[kernel, values] { std::apply(kernel, values); }};
  std::apply([&](const auto&... each) { (list(bound, each), ...); }, values);
  return bound;
}

#define MELISMA_EMULATED_KERNEL(family, name, Params) \
  {#name, [](void** arguments) { return bind_arguments<Params>(::name, arguments); }},
constexpr EmulatedKernel kKernels[] = {MELISMA_GPU_KERNELS(MELISMA_EMULATED_KERNEL)
                                           MELISMA_CUDA_KERNELS(MELISMA_EMULATED_KERNEL)};

}  // namespace

const EmulatedKernel* find_kernel(std::string_view name) {
  const auto* found = std::ranges::find(kKernels, name, &EmulatedKernel::name);
  return found == std::end(kKernels) ? nullptr : found;
}

void run_grid(int groups, int threads, Order order, const std::function<void()>& body) {
  for (int step = 0; step < groups; ++step) {
    blockIdx.x = order == Order::forward ? step : groups - 1 - step;
    std::memset(__start_simt_shared, 0xFF, __stop_simt_shared - __start_simt_shared);  // NaN
    run_group(threads, order, body);
  }
}

}  // namespace melisma::simt
