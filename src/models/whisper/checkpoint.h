// A model as it is stored, whatever the file format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "melisma/tensor.h"
#include "models/abilities.h"

namespace melisma::whisper {

/// Of every model, so both stacks have width / kHeadSize heads.
inline constexpr int kHeadSize = 64;

struct ModelShape {
  int mels = 0;
  int width = 0;
  int encoder_layers = 0;
  int decoder_layers = 0;
  int encoder_hidden = 0;  ///< The width inside an MLP.
  int decoder_hidden = 0;
  int audio_positions = 0;
  int text_positions = 0;
  int vocabulary = 0;

  bool operator==(const ModelShape&) const = default;
};

struct AlignmentHead {
  int layer = 0;
  int head = 0;

  bool operator==(const AlignmentHead&) const = default;
};

/// What a fine-tune's generation_config.json says that it was trained for.
struct Speciality {
  std::optional<int> language;  ///< An index into kLanguages, which the vocabulary has.
  bool translation = false;
};

class Checkpoint {
 public:
  /// Opens a folder in Hugging Face's layout, or a file of whisper.cpp or openai/whisper. Anything
  /// wrong with it, here or later, throws Error (model) naming the file.
  static std::unique_ptr<Checkpoint> open(const std::filesystem::path& path);
  virtual ~Checkpoint() = default;

  /// Within limits that make it safe to allocate by: 1500 audio and 448 text positions, and one of
  /// Whisper's three vocabularies.
  virtual const ModelShape& shape() const = 0;
  /// The bytes of each text token, by id.
  virtual std::vector<std::string> text_tokens() const = 0;
  /// None unless these are the very weights of a model that was scored with them.
  virtual Shortcuts harmless_shortcuts() const = 0;
  /// Within the decoder, sorted by layer; empty where nothing is known.
  virtual std::vector<AlignmentHead> alignment_heads() const = 0;
  virtual Speciality speciality() const { return {}; }

  /// A contiguous floating tensor of this shape, by its name in openai/whisper, such as
  /// `encoder.blocks.0.attn.query.weight`. It may borrow the mapped file: do not write to it, and
  /// let go of it soon, which gives its pages back.
  virtual Tensor tensor(const std::string& name, const Shape& shape,
                        const Device& device) const = 0;
};

}  // namespace melisma::whisper
