// Says for how long the recording device is idle while the real host code transcribes files.
//
//   device_idle SHAPE TEACHER [--no-vad] FILE...
#include <dlfcn.h>

#include <algorithm>
#include <ctime>
#include <iostream>
#include <numeric>

#include "../gpu_report/understudy.h"
#include "backends/devices.h"
#include "core/fail.h"
#include "ledger.h"
#include "melisma/hub.h"

namespace melisma::recording {
namespace {

constexpr int kRuns = 5;

Ledger take_ledger() {
  void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  auto* const take =
      reinterpret_cast<decltype(&melisma_take_ledger)>(dlsym(library, "melisma_take_ledger"));
  if (take == nullptr) fail(ErrorKind::device, "libcuda.so.1 is not the recording device");
  Ledger ledger;
  take(&ledger);
  return ledger;
}

/// The largest few, as shares of a time.
std::string shares_of(const std::map<std::string, double>& seconds, double whole) {
  std::vector<std::pair<std::string, double>> parts(seconds.begin(), seconds.end());
  std::ranges::sort(parts, std::greater(), [](const auto& part) { return part.second; });
  parts.resize(std::min<size_t>(parts.size(), 6));
  std::string text;
  for (const auto& [name, part] : parts)
    text += fmt::format(" {} {:.1f}%", name, 100 * part / whole);
  return text;
}

void measure(const std::string& shape, const std::string& teacher, std::vector<std::string> files) {
  const bool detects_voice = std::erase(files, "--no-vad") == 0;
  report::Understudy understudy(
      report::random_recogniser(shape, open_unchecked("cuda")),
      Model::load(fetch_model(teacher), Device::open("cpu")), files.size(),
      [&](size_t index) { return open_audio(files[index]); }, detects_voice);
  for (int run = 0; run < kRuns; ++run) {
    take_ledger();
    const std::clock_t start = std::clock();
    const report::Performance played = understudy.play();
    const double host = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    const Ledger ledger = take_ledger();
    double busy = 0;
    for (const auto& [name, seconds] : ledger.busy) busy += seconds;
    const TranscriberStats& stats = played.stats;
    fmt::print(
        "idle {:.1f}%; for each busy second, {:.2f} s of the host's cores, {:.2f} of reading\n"
        "  {:.0f} s of audio, {} windows in batches of {}, {} steps; busy for {:.3f} s:{}\n  idle "
        "before:{}\n",
        100 * (1 - busy / played.seconds), host / busy, stats.reading_seconds / busy,
        stats.audio_seconds, stats.windows, played.batch_size, stats.steps, busy,
        shares_of(ledger.busy, played.seconds), shares_of(ledger.idle_before, played.seconds));
  }
}

}  // namespace
}  // namespace melisma::recording

int main(int argc, char** argv) try {
  if (argc < 4)
    melisma::fail(melisma::ErrorKind::invalid_argument, "expected a shape, a model and files");
  melisma::recording::measure(argv[1], argv[2], {argv + 3, argv + argc});
} catch (const std::exception& error) {
  std::cerr << "device_idle: " << error.what() << '\n';
  return 2;
}
