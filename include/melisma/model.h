#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "melisma/device.h"
#include "melisma/ops.h"

namespace melisma {

struct Network;

/// A Whisper model on a device. Immutable; copies share it.
class Model {
 public:
  /// Reads a folder in Hugging Face's layout, or a whisper.cpp `.bin` file. fetch_model (hub.h)
  /// turns a name into such a path. The default precision is the device's fastest.
  static Model load(const std::filesystem::path& path, const Device& device,
                    std::optional<ops::Precision> precision = {});

  const Device& device() const;
  ops::Precision precision() const;
  bool is_multilingual() const;
  /// The code of the language that a fine-tune names, which is used where the options name none.
  std::optional<std::string> default_language() const;

  /// The library's own way in; Network is not part of the public API.
  const Network& network() const { return *network_; }

 private:
  explicit Model(std::shared_ptr<const Network> network) : network_(std::move(network)) {}

  std::shared_ptr<const Network> network_;
};

}  // namespace melisma
