#include "backends/first_use.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "backends/cpu/cpu_backend.h"
#include "backends/exercises.h"
#include "core/fail.h"

namespace melisma {
namespace {

using Results = std::vector<std::vector<float>>;
/// What went wrong, if anything did.
using Fault = std::optional<std::string>;

class Comparison {
 public:
  explicit Comparison(Device device) : device_(std::move(device)) {
    for (const Exercise& exercise : exercises()) expected_.push_back(run(exercise, cpu_));
  }

  Fault first_fault(bool fast_paths_only) const {
    for (size_t i = 0; i < expected_.size(); ++i) {
      const Exercise& exercise = exercises()[i];
      if (fast_paths_only && !exercise.has_fast_paths) continue;
      Fault fault;
      try {
        fault = difference(run(exercise, device_), expected_[i], exercise.tolerance);
      } catch (const Error& error) {
        fault = error.what();
      }
      if (fault) return fmt::format("in {}: {}", exercise.name, *fault);
    }
    return {};
  }

 private:
  Results run(const Exercise& exercise, const Device& device) const {
    Operands operands(device, cpu_);
    exercise.issue(operands);
    return operands.read_results();
  }

  static Fault difference(const Results& results, const Results& expected, float tolerance) {
    for (size_t result = 0; result < expected.size(); ++result) {
      float largest = 0;
      for (const float value : expected[result]) {
        if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
      }
      for (size_t i = 0; i < expected[result].size(); ++i) {
        const float got = results[result][i];
        const float wanted = expected[result][i];
        if (got == wanted || std::abs(got - wanted) <= tolerance * largest) continue;
        return fmt::format("{:g} where the CPU gives {:g}", got, wanted);
      }
    }
    return {};
  }

  Device device_;
  Device cpu_{cpu::make_backend({.threads = 1})};
  std::vector<Results> expected_;
};

int64_t uses_of(const Backend& backend, const std::string& name) {
  const std::vector<FastPathState> paths = backend.fast_paths();
  return std::ranges::find(paths, name, &FastPathState::name)->uses;
}

}  // namespace

void check_first_use(const Device& device, const WarningHandler& warn) {
  Backend& backend = device.backend();
  const std::string name = device.info().name;
  const std::vector<FastPathState> paths = backend.fast_paths();
  const Comparison comparison(device);
  const auto check_portable_kernels = [&] {
    if (const Fault fault = comparison.first_fault(false)) {
      fail(ErrorKind::device, "{} failed its check {}", name, *fault);
    }
  };

  for (const FastPathState& path : paths) backend.enable_fast_path(path.name, false);
  check_portable_kernels();

  // Each joins those that passed before it, so the last to pass was checked as they will all run.
  bool any_failed = false;
  for (const FastPathState& path : paths) {
    if (!path.enabled) continue;
    backend.enable_fast_path(path.name, true);
    Fault fault = comparison.first_fault(true);
    if (!fault && uses_of(backend, path.name) == path.uses) fault = "by taking none of its calls";
    if (!fault) continue;
    backend.enable_fast_path(path.name, false);
    warn(fmt::format("{}: the fast path '{}' is switched off: it failed its check {}", name,
                     path.name, *fault));
    any_failed = true;
  }
  // Some faults, such as a stray address, leave the device unusable.
  if (any_failed) check_portable_kernels();
  backend.forget_transfers();
}

}  // namespace melisma
