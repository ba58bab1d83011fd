#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "console.h"
#include "flags.h"

namespace melisma::cli {

/// The flags that choose a device and a model, for every command that needs either.
struct ModelChoice {
  std::string name = "base";
  std::optional<bool> fp16;
  LoadOptions options;

  /// --model, --fp16 and the options of loading, but for those that a command has no use for.
  void declare(Flags& flags, std::initializer_list<std::string_view> unused_options = {});
  void declare_only(Flags& flags, std::initializer_list<std::string_view> names);

  Device open_device(Console& console) const;
  /// Downloads the model if need be, showing progress.
  std::filesystem::path fetch(Console& console) const;
  /// For a Transcriber. The console must outlive it.
  SpeakerSource speakers(Console& console) const;
  /// What Model::load takes, from --precision or --fp16.
  std::optional<ops::Precision> precision_on(const Device& device, Console& console) const;
};

}  // namespace melisma::cli
