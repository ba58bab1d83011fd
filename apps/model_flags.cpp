#include "model_flags.h"

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "melisma/hub.h"

namespace melisma::cli {

void DeviceChoice::declare(Flags& flags) {
  flags.value_into("--device NAME", "auto, or one that `melisma devices` lists [auto]", name);
  flags.value("--threads N", "CPU threads; 0 uses the cores this process may [0]",
              [this](const std::string& text) { options.threads = parse_count(text, 0); });
}

Device DeviceChoice::open(Console& console) const {
  DeviceOptions with_warnings = options;
  with_warnings.on_warning = [&](const std::string& message) { console.warning(message); };
  return Device::open(name, with_warnings);
}

void ModelChoice::declare(Flags& flags) {
  flags.value_into("--model NAME", "Name, Hub repository, folder or .bin file [base]", name);
  declare_cache_dir(flags);
  flags.value("--precision TYPE", "auto (the device's fastest), f32, f16 or int8 [auto]",
              [this](const std::string& text) {
                using ops::Precision;
                constexpr std::array<std::optional<Precision>, 4> kPrecisions = {
                    std::nullopt, Precision::f32, Precision::f16, Precision::int8};
                precision = kPrecisions[parse_choice(text, {"auto", "f32", "f16", "int8"})];
              });
  flags.toggle("--fp16", "On is f16 on a GPU and f32 on a CPU; off is f32", fp16);
}

void ModelChoice::declare_cache_dir(Flags& flags) {
  flags.value_into("--model-dir DIR", "Where downloads are kept [the Hugging Face cache]",
                   cache_dir);
}

std::filesystem::path ModelChoice::fetch(Console& console) const {
  HubOptions options;
  options.cache_dir = cache_dir;
  options.on_warning = [&](const std::string& message) { console.warning(message); };
  options.on_progress = [&](const std::string& file, int64_t done, int64_t total) {
    const std::string so_far = fmt::format("downloading {}: {:.1f}", file, done / 1e6);
    if (total == 0) return console.progress({}, so_far + " MB");
    console.progress(std::min(1.0, static_cast<double>(done) / total),
                     fmt::format("{} of {:.1f} MB", so_far, total / 1e6));
  };
  std::filesystem::path path = fetch_model(name, options);
  console.clear_progress();
  return path;
}

std::optional<ops::Precision> ModelChoice::precision_on(const Device& device,
                                                        Console& console) const {
  if (!fp16) return precision;
  if (precision) fail(ErrorKind::invalid_argument, "give --precision or --fp16, not both");
  if (!*fp16) return ops::Precision::f32;
  if (device.info().name != "cpu") return ops::Precision::f16;
  console.warning("--fp16 means f32 on a CPU; leave it out for int8, which is faster");
  return ops::Precision::f32;
}

}  // namespace melisma::cli
