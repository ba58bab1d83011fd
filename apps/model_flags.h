#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "console.h"
#include "flags.h"
#include "melisma/model.h"

// The flags that choose a device and a model, for every command that needs one.
namespace melisma::cli {

struct DeviceChoice {
  std::string name = "auto";
  DeviceOptions options;

  /// --device, --threads
  void declare(Flags& flags);
  Device open(Console& console) const;
};

struct ModelChoice {
  std::string name = "base";
  std::string cache_dir;
  std::optional<ops::Precision> precision;
  std::optional<bool> fp16;

  bool operator==(const ModelChoice&) const = default;

  /// --model, --model-dir, --precision, --fp16
  void declare(Flags& flags);
  void declare_cache_dir(Flags& flags);

  /// Downloads the model if need be, showing progress.
  std::filesystem::path fetch(Console& console) const;
  /// What Model::load takes, from --precision or --fp16.
  std::optional<ops::Precision> precision_on(const Device& device, Console& console) const;
};

}  // namespace melisma::cli
