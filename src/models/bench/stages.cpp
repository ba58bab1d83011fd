#include "models/bench/stages.h"

#include <fmt/format.h>

#include <ostream>

#include "bench/stage_table.h"
#include "bench/timing.h"
#include "models/recogniser.h"
#include "models/voice_detector.h"
#include "weights/model_folder.h"

namespace melisma::bench {
namespace {

class PrintedTable final : public StageTable {
 public:
  PrintedTable(const Model& model, const Ceilings& ceilings, std::ostream& report)
      : StageTable(ceilings, model.precision()), device_(model.device()), report_(report) {
    report << fmt::format("{}: {}\n{}\n\n{:36} {:>9} {:>9} {:>10} {:>10}\n", device_.info().name,
                          device_.info().description, to_string(ceilings), "stage", "time, ms",
                          "floor, ms", "bound", "time/floor");
  }

  void line(std::string_view stage, double floor, std::string_view bound,
            const std::function<void()>& issue) override {
    const double seconds = best_seconds(device_, issue, /*duration=*/1);
    report_ << fmt::format("{:36} {:9.2f} {:9.2f} {:>10} {:10.2f}\n", stage, seconds * 1e3,
                           floor * 1e3, bound, seconds / floor)
            << std::flush;
  }

  Tensor random(const Shape& shape, DType dtype) const override {
    return random_tensor(device_, shape, dtype);
  }

 private:
  Device device_;
  std::ostream& report_;
};

double stored_bytes(const std::filesystem::path& model) {
  if (!std::filesystem::is_directory(model))
    return static_cast<double>(std::filesystem::file_size(model));
  double bytes = 0;
  for (const std::string& file : weight_files(model, require_weights(model)))
    bytes += static_cast<double>(std::filesystem::file_size(model / file));
  return bytes;
}

void time_voice_detection(StageTable& table) {
  const std::vector<float> samples = table.random({int64_t{30} * kSampleRate}).to_floats();
  // Silero takes 350,000 multiply-adds a step, and 2.5 n log2 n operations are a real FFT.
  const double steps = static_cast<double>(samples.size()) / VoiceDetector::kStep;
  const double one_core = measure_ceilings(Device::open("cpu", {.threads = 1})).f32_operations;
  table.line("voice detection, 30 s, one core", steps * (2 * 350e3 + 4 * 2.5 * 256 * 8) / one_core,
             "arithmetic", [&] {
               std::vector<float> probabilities;
               VoiceDetector().push(samples, probabilities);
             });
}

}  // namespace

void bench_stages(const std::filesystem::path& model, const Device& device,
                  std::optional<ops::Precision> precision, std::ostream& report) {
  const Model loaded = Model::load(model, device, precision);
  const Ceilings ceilings = measure_ceilings(device);
  PrintedTable table(loaded, ceilings, report);
  table.line("model load", stored_bytes(model) / ceilings.read_bytes, "reading",
             [&] { Model::load(model, device, precision); });
  time_voice_detection(table);
  loaded.recogniser().time_stages(table);
}

}  // namespace melisma::bench
