#include "models/whisper/checkpoint.h"

#include <algorithm>
#include <utility>

#include "models/whisper/stock_models.h"
#include "models/whisper/stored_model.h"

namespace melisma::whisper {
namespace {

class StoredCheckpoint final : public Checkpoint {
 public:
  StoredCheckpoint(std::string path, StoredModel model)
      : path_(std::move(path)), model_(std::move(model)) {}

  const ModelShape& shape() const override { return model_.shape; }
  std::vector<std::string> text_tokens() const override { return model_.text_tokens(); }
  Shortcuts harmless_shortcuts() const override { return stock_shortcuts(model_); }
  Speciality speciality() const override { return model_.speciality; }

  std::vector<AlignmentHead> alignment_heads() const override {
    std::vector<AlignmentHead> heads = model_.alignment_heads;
    const auto exists = [&](AlignmentHead head) {
      return head.layer >= 0 && head.layer < shape().decoder_layers && head.head >= 0 &&
             head.head < shape().width / kHeadSize;
    };
    // A list that names a head the decoder lacks is its teacher's, and the rest is no better.
    if (heads.empty() || !std::ranges::all_of(heads, exists)) return stock_alignment_heads(shape());
    std::ranges::sort(heads, {}, [](AlignmentHead h) { return std::pair(h.layer, h.head); });
    heads.erase(std::unique(heads.begin(), heads.end()), heads.end());
    return heads;
  }

  Tensor tensor(const std::string& name, const Shape& shape, const Device& device) const override {
    const std::string stored_name = model_.stored_name(name);
    const auto found = model_.tensors.find(stored_name);
    if (found == model_.tensors.end()) reject(path_, "tensor {} is missing", quote(stored_name));
    return found->second.load(shape, device);
  }

 private:
  std::string path_;
  StoredModel model_;
};

}  // namespace

int small_number(const ModelFile& file, int64_t number, std::string_view label) {
  if (!std::in_range<int>(number)) reject(file.name(), "{} is out of range: {}", label, number);
  return static_cast<int>(number);
}

void check_shape(std::string_view file, const ModelShape& shape, int encoder_heads,
                 int decoder_heads) {
  const auto require = [&](std::string_view label, int value, int least, int most) {
    if (value >= least && value <= most) return;
    reject(file, "{} is {}, where {} is supported", label, value,
           least == most ? std::to_string(most) : fmt::format("{} to {}", least, most));
  };
  require("the vocabulary size", shape.vocabulary, 51864, 51866);
  require("the number of mel bands", shape.mels, 1, 128);
  require("the number of audio positions", shape.audio_positions, 1500, 1500);
  require("the number of text positions", shape.text_positions, 448, 448);
  require("the width", shape.width, kHeadSize, 2048);
  require("the number of encoder layers", shape.encoder_layers, 1, 64);
  require("the number of decoder layers", shape.decoder_layers, 1, 64);
  require("the encoder's MLP width", shape.encoder_hidden, 1, 8192);
  require("the decoder's MLP width", shape.decoder_hidden, 1, 8192);
  for (const int heads : {encoder_heads, decoder_heads}) {
    if (int64_t{heads} * kHeadSize != shape.width) {
      reject(file, "{} heads in a width of {}; only heads of {} are supported", heads, shape.width,
             kHeadSize);
    }
  }
}

std::unique_ptr<Checkpoint> Checkpoint::open(const std::filesystem::path& path) {
  std::error_code error;
  return std::make_unique<StoredCheckpoint>(path.string(),
                                            std::filesystem::is_directory(path, error)
                                                ? read_hugging_face_folder(path)
                                                : read_single_file(ModelFile(path)));
}

}  // namespace melisma::whisper
