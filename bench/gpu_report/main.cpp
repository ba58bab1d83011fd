// The stages of the GPU report, one to a process, so that a crash loses only its own.
//
//   gpu_report DEVICE first-use | cases | small-cases | operators
//   gpu_report DEVICE clip MODEL SAMPLES
//   gpu_report DEVICE shape NAME BATCH...
//   gpu_report DEVICE recordings NAME MODEL SAMPLES SECONDS
//   gpu_report DEVICE speakers SAMPLES WINDOWS
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <iostream>

#include "backends/devices.h"
#include "backends/first_use.h"
#include "bench/operators.h"
#include "check/check.h"
#include "core/backend.h"
#include "core/fail.h"
#include "melisma/transcriber.h"
#include "recordings.h"
#include "shapes.h"
#include "speakers.h"
#include "weights/model_file.h"

namespace melisma::report {
namespace {

bool time_first_use(const std::string& name) {
  const Device device = open_unchecked(name);
  fmt::print("{}: {}\n", device.info().name, device.info().description);
  const std::string handicap = device.backend().handicap();
  if (!handicap.empty()) fmt::print("warning: {}\n", handicap);
  bool all_on = handicap.empty();
  for (const char* which : {"loading the kernels", "again"}) {
    const auto start = std::chrono::steady_clock::now();
    check_first_use(device, [&](const std::string& warning) {
      fmt::print("{}\n", warning);
      all_on = false;
    });
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    fmt::print("the check at first use, {}: {:.3f} s\n", which, taken.count());
  }
  for (const FastPathState& path : device.backend().fast_paths()) {
    fmt::print("fast path {}: {}\n", path.name, path.enabled ? "on" : "off");
  }
  return all_on;
}

/// The tokens and their log-probabilities, which replay must reproduce to the bit.
std::vector<std::pair<int32_t, float>> choices_of(const Transcript& transcript) {
  std::vector<std::pair<int32_t, float>> choices;
  for (const Segment& segment : transcript.segments) {
    for (size_t i = 0; i < segment.tokens.size(); ++i) {
      choices.emplace_back(segment.tokens[i], segment.token_logprobs[i]);
    }
  }
  return choices;
}

std::vector<float> read_samples(const std::string& path) {
  const ModelFile file(path);
  const auto* first = reinterpret_cast<const float*>(file.bytes().data());
  return {first, first + file.bytes().size() / sizeof(float)};
}

bool compare_clip(const Device& device, const std::string& model, const std::string& clip) {
  const std::vector<float> samples = read_samples(clip);
  const Model on_cpu = Model::load(model, Device::open("cpu"), ops::Precision::f32);
  const Model on_device = Model::load(model, device);
  const std::vector<FastPathState> paths = device.backend().fast_paths();
  const auto graph = std::ranges::find(paths, "graph", &FastPathState::name);
  bool agrees = true;
  for (const int beams : {1, 5}) {
    const auto transcribe = [&](const Model& with) {
      return Transcriber(with, 1).transcribe(samples, {.beam_size = beams});
    };
    const Transcript expected = transcribe(on_cpu);
    const Transcript replayed = transcribe(on_device);
    fmt::print("{} beams\n  cpu:   {}\n  device:{}\n", beams, expected.text, replayed.text);
    agrees &= !expected.text.empty() && replayed.text == expected.text;
    if (graph == paths.end() || !graph->enabled) {
      fmt::print("  replay against eager: skipped, since this device replays no graph\n");
      continue;
    }
    device.backend().enable_fast_path(graph->name, false);
    const bool same = choices_of(transcribe(on_device)) == choices_of(replayed);
    device.backend().enable_fast_path(graph->name, true);
    fmt::print("  replay against eager: {}\n", same ? "identical" : "DIFFERENT");
    agrees &= same;
  }
  return agrees;
}

bool run(const std::string& device, const std::string& stage,
         const std::vector<std::string>& rest) {
  if (stage == "first-use") return time_first_use(device);
  if (stage == "cases") return check::check_device(open_unchecked(device), {}, std::cout).ok();
  if (stage == "small-cases") {
    const check::CheckOptions few = {.largest = check::Size::small, .most_per_operator = 4};
    return check::check_device(Device::open(device), few, std::cout).ok();
  }
  if (stage == "clip") return compare_clip(Device::open(device), rest.at(0), rest.at(1));
  if (stage == "speakers")
    return try_speaker_networks(Device::open(device), read_samples(rest.at(0)),
                                std::stoi(rest.at(1)));
  if (stage == "recordings") {
    time_recordings(Device::open(device), rest.at(0), Model::load(rest.at(1), Device::open("cpu")),
                    read_samples(rest.at(2)), std::stoi(rest.at(3)));
  } else if (stage == "operators") {
    bench::bench_operators(Device::open(device), std::cout, rest.empty() ? "" : rest[0]);
  } else if (stage == "shape") {
    std::vector<int> batches;
    for (size_t i = 1; i < rest.size(); ++i) batches.push_back(std::stoi(rest[i]));
    time_shape(Device::open(device), rest.at(0), batches);
  } else {
    fail(ErrorKind::invalid_argument, "unknown stage '{}'", stage);
  }
  return true;
}

}  // namespace
}  // namespace melisma::report

int main(int argc, char** argv) try {
  if (argc < 3)
    melisma::fail(melisma::ErrorKind::invalid_argument, "expected a device and a stage");
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // A stage that runs out of time keeps its lines.
  return melisma::report::run(argv[1], argv[2], {argv + 3, argv + argc}) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "gpu_report: " << error.what() << '\n';
  return 2;
}
