#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "melisma/device.h"
#include "melisma/export.h"
#include "melisma/ops.h"

namespace melisma {

class Recogniser;

/// A speech model on a device. Immutable; copies share it.
class MELISMA_EXPORT Model {
 public:
  /// Reads a Whisper or Parakeet folder in Hugging Face's layout, a whisper.cpp `.bin` file, or an
  /// openai/whisper `.pt` file. fetch_model (hub.h) turns a name into such a path, and finds the
  /// vocabulary that a `.pt` file lacks. The default precision is the device's fastest.
  static Model load(const std::filesystem::path& path, const Device& device,
                    std::optional<ops::Precision> precision = {});

  const Device& device() const;
  ops::Precision precision() const;
  bool is_multilingual() const;
  /// Whether `validate` lets the options have an initial prompt, and a temperature above 0.
  bool takes_prompt() const;
  bool takes_temperature() const;
  /// The codes of those that it knows, such as `en`.
  std::vector<std::string> languages() const;
  /// The code of the language that a fine-tune names, which is used where the options name none.
  std::optional<std::string> default_language() const;
  /// The text of one of Segment::tokens, which may be only part of a character. Empty for a token
  /// that is no text, such as a timestamp.
  std::string token_bytes(int32_t token) const;

  /// The library's own way in; Recogniser is not part of the public API.
  const Recogniser& recogniser() const { return *recogniser_; }
  explicit Model(std::shared_ptr<const Recogniser> recogniser)
      : recogniser_(std::move(recogniser)) {}

 private:
  std::shared_ptr<const Recogniser> recogniser_;
};

}  // namespace melisma
