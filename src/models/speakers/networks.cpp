#include "models/speakers/embedding.h"
#include "models/speakers/segmentation.h"
#include "weights/onnx.h"
#include "weights/pytorch.h"

namespace melisma {
namespace {

/// `network` is what messages call it. The file must outlive the result.
speakers::NamedWeights weights_in(const ModelFile& file, StoredTensors tensors, const char* network,
                                  const Device& device) {
  const auto source = [&, network, tensors = std::move(tensors)](const std::string& name,
                                                                 const Shape& shape) {
    const auto found = tensors.find(name);
    if (found == tensors.end())
      reject(file.name(), "is not {}: it has no tensor {}", network, quote(name));
    return found->second.load(shape, device);
  };
  return {source, device};
}

speakers::NamedWeights segmentation_weights(const ModelFile& file, const Device& device) {
  return weights_in(file, read_onnx(file), "pyannote's segmentation-3.0", device);
}

speakers::NamedWeights embedding_weights(const ModelFile& file, const Device& device) {
  if (!is_pytorch(file)) reject(file.name(), "is not CAM++: it is no PyTorch file");
  return weights_in(file, read_pytorch(file).tensors, "CAM++", device);
}

}  // namespace

struct SpeakerNetworks::Both {
  speakers::Segmentation segmentation;
  speakers::Embedding embedding;
};

SpeakerNetworks::SpeakerNetworks(const SpeakerFiles& files, const Device& device,
                                 ops::Precision precision)
    : both_(new Both{{segmentation_weights(ModelFile(files.segmentation), device), precision},
                     {embedding_weights(ModelFile(files.embedding), device), precision}}) {}

SpeakerNetworks::~SpeakerNetworks() = default;

std::vector<float> SpeakerNetworks::segment(std::span<const float> windows,
                                            const TakeTurn& take_turn) const {
  return both_->segmentation.run(windows, take_turn);
}

std::vector<float> SpeakerNetworks::embed(std::span<const std::vector<float>> pieces,
                                          const TakeTurn& take_turn) const {
  return both_->embedding.run(pieces, take_turn);
}

}  // namespace melisma
