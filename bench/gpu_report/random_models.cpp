#include "random_models.h"

#include "bench/timing.h"
#include "core/fail.h"
#include "models/parakeet/parakeet.h"
#include "models/whisper/stock_models.h"
#include "models/whisper/whisper.h"
#include "support/random_model.h"

namespace melisma::report {
namespace {

using whisper::ModelShape;

class RandomCheckpoint final : public whisper::Checkpoint {
 public:
  RandomCheckpoint(const ModelShape& shape, const Device& device)
      : shape_(shape), weights_(device, int64_t{shape.vocabulary} * shape.width) {}

  const ModelShape& shape() const override { return shape_; }
  std::vector<std::string> text_tokens() const override {
    return test::synthetic_tokens(shape_.vocabulary);
  }
  Shortcuts harmless_shortcuts() const override { return {.fold_padding = true}; }
  std::vector<whisper::AlignmentHead> alignment_heads() const override {
    return whisper::stock_alignment_heads(shape_);
  }
  Tensor tensor(const std::string& name, const Shape& shape,
                const Device& /*device*/) const override {
    return weights_(name, shape);
  }

 private:
  ModelShape shape_;
  RandomWeights weights_;
};

parakeet::Network random_parakeet(const Recogniser::Source& source, bool is_miniature) {
  const parakeet::Config config{.mels = 128,
                                .channels = is_miniature ? 8 : 256,
                                .width = is_miniature ? 128 : 1024,
                                .heads = is_miniature ? 1 : 8,
                                .hidden = is_miniature ? 64 : 4096,
                                .layers = is_miniature ? 1 : 24,
                                .taps = 9,
                                .decoder_width = is_miniature ? 32 : 640,
                                .decoder_layers = 2,
                                .tokens = 8193,
                                .rules = {.blank = 8192, .durations = 5}};
  return {source, config, parakeet::Pieces(std::vector<std::string>(config.rules.blank, " word")),
          RandomWeights(source.device, 8 << 20)};
}

}  // namespace

RandomWeights::RandomWeights(const Device& device, int64_t largest)
    : weights_(bench::random_tensor(device, {largest}, DType::f16, -kLargest, kLargest)),
      gains_(bench::random_tensor(device, {2048}, DType::f16, 0.5F, 1.5F)) {}

Tensor RandomWeights::operator()(const std::string& name, const Shape& shape) const {
  const bool is_gain = shape.rank() == 1 && (name.ends_with("weight") || name.ends_with("_var"));
  return (is_gain ? gains_ : weights_).slice(0, 0, shape.count()).reshape(shape);
}

ModelShape whisper_shape(std::string_view name) {
  const std::map<std::string_view, ModelShape> shapes = {
      {"large-v3", {128, 1280, 32, 32, 5120, 5120, 1500, 448, 51866}},
      {"turbo", {128, 1280, 32, 4, 5120, 5120, 1500, 448, 51866}},
      {"miniature", test::small_shape()}};
  const auto found = shapes.find(name);
  if (found == shapes.end()) fail(ErrorKind::invalid_argument, "unknown shape '{}'", name);
  return found->second;
}

std::shared_ptr<const Recogniser> random_recogniser(std::string_view name, const Device& device) {
  const Recogniser::Source source{name, device, ops::Precision::f16};
  if (name.starts_with("parakeet"))
    return parakeet::make_recogniser(source, random_parakeet(source, name != "parakeet"));
  return whisper::make_recogniser(source, RandomCheckpoint(whisper_shape(name), device));
}

}  // namespace melisma::report
