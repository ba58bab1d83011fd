#include "model_flags.h"

#include <algorithm>

#include "commands.h"
#include "core/fail.h"

namespace melisma::cli {
namespace {

HubOptions reporting_to(Console& console, HubOptions hub) {
  hub.on_warning = [&console](const std::string& message) { console.warning(message); };
  hub.on_progress = [&console](const std::string& file, int64_t done, int64_t total) {
    const std::string so_far = fmt::format("downloading {}: {:.1f}", file, done / 1e6);
    if (total == 0) return console.progress({}, so_far + " MB");
    console.progress(std::min(1.0, static_cast<double>(done) / total),
                     fmt::format("{} of {:.1f} MB", so_far, total / 1e6));
  };
  return hub;
}

}  // namespace

void ModelChoice::declare(Flags& flags, std::initializer_list<std::string_view> unused_options) {
  const std::vector<Option> rows = options_of(options);
  flags.section(rows.front().topic);
  flags.text("--model NAME", "Name, Hub repository, folder or file [" + name + "]", name);
  for (const Option& row : rows) {
    if (std::ranges::count(unused_options, row.name) == 0) flags.option(row);
  }
  flags.toggle("--fp16", "On is f16 on a GPU and f32 on a CPU; off is f32", fp16);
}

void ModelChoice::declare_only(Flags& flags, std::initializer_list<std::string_view> names) {
  const std::vector<Option> rows = options_of(options);
  for (const std::string_view wanted : names) flags.option(*find_option(rows, wanted));
}

Device ModelChoice::open_device(Console& console) const {
  DeviceOptions device = options.device;
  device.on_warning = [&](const std::string& message) { console.warning(message); };
  return Device::open(options.device_name, device);
}

std::filesystem::path ModelChoice::fetch(Console& console) const {
  std::filesystem::path path = fetch_model(name, reporting_to(console, options.hub));
  console.clear_progress();
  return path;
}

SpeakerSource ModelChoice::speakers(Console& console) const {
  return
      [&console, fetch = speaker_source(options.speaker_model, reporting_to(console, options.hub))](
          const std::atomic<bool>* cancel) {
        SpeakerFiles files = fetch(cancel);
        console.clear_progress();
        return files;
      };
}

std::optional<ops::Precision> ModelChoice::precision_on(const Device& device,
                                                        Console& console) const {
  if (!fp16) return options.precision;
  if (options.precision) fail(ErrorKind::invalid_argument, "give --precision or --fp16, not both");
  if (!*fp16) return ops::Precision::f32;
  if (device.info().name != "cpu") return ops::Precision::f16;
  console.warning("--fp16 means f32 on a CPU; leave it out for int8, which is faster");
  return ops::Precision::f32;
}

int pull_command(Flags& flags) {
  std::vector<std::string> names;
  ModelChoice model;
  bool quiet = false;
  flags.operands("MODEL", "A name such as base, a Hugging Face repository, or speakers", names);
  flags.toggle("-q,--quiet", "Show no progress", quiet);
  model.declare_only(flags, {"model_dir"});
  if (!flags.parse()) return kSuccess;

  Console console(!quiet);
  for (const std::string& name : names) {
    model.name = name;
    if (name == "speakers") {
      const SpeakerFiles files = model.speakers(console)(nullptr);
      fmt::print("{}\n{}\n", files.segmentation.string(), files.embedding.string());
      continue;
    }
    fmt::print("{}\n", model.fetch(console).string());
  }
  return kSuccess;
}

}  // namespace melisma::cli
