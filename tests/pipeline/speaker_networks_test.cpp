// Against onnxruntime and PyTorch, as tests/fixtures/make_speaker_networks.py recorded them.
#include <gmock/gmock.h>

#include "pipeline/speaker_setups.h"
#include "pipeline/voice_clusters.h"
#include "support/fixture.h"

namespace melisma::test {
namespace {

using Networks = SpeakerNetworks;

class BothNetworks : public testing::TestWithParam<ops::Precision> {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_CAMPPLUS();
    networks_.emplace(fetch_speaker_files(kCampplus), cpu(), GetParam());
  }

  bool is_exact() const { return GetParam() == ops::Precision::f32; }

  std::optional<Networks> networks_;
  const std::vector<float> speech_ = hello();
  const nlohmann::json fixture_ = read_fixture("speaker_networks.json");
};

TEST_P(BothNetworks, SegmentAsOnnxruntimeDoes) {
  constexpr int64_t kSize = Networks::kWindowSamples;
  std::vector<float> windows(speech_.begin(), speech_.begin() + kSize);
  for (int64_t i = 0; i < kSize; ++i)
    windows.push_back(speech_[i] + speech_[(2 * kSize - 1 - i - 30'000) % kSize]);
  const std::vector<float> logits = networks_->segment(windows, at_once);

  auto expected = fixture_["log_probabilities"].begin();
  double distance = 0;  // Between the probabilities.
  int frames = 0;
  for (int64_t row = 0; row < 2 * Networks::kWindowFrames; ++row) {
    if (row % Networks::kWindowFrames % fixture_["frame_step"].get<int>() != 0) continue;
    const auto classes = std::span(logits).subspan(row * 7, 7);
    double sum = 0;
    for (const float logit : classes) sum += std::exp(logit);
    for (const float logit : classes)
      distance += std::abs(std::exp(logit) / sum - std::exp((expected++)->get<double>())) / 2;
    ++frames;
  }
  ASSERT_EQ(frames, 62);
  EXPECT_LT(distance / frames, is_exact() ? 1e-3 : 0.03);
}

TEST_P(BothNetworks, EmbedAsPyTorchDoes) {
  std::vector<std::vector<float>> pieces;
  for (const int64_t blocks : fixture_["blocks"]) {
    const auto first = speech_.begin() + 4000 * std::ssize(pieces);
    pieces.emplace_back(first, first + Networks::piece_samples(blocks));
  }
  const std::vector<float> got = networks_->embed(pieces, at_once);
  const std::vector<float> expected = fixture_["embeddings"];
  if (is_exact()) {
    EXPECT_THAT(got, testing::Pointwise(testing::FloatNear(5e-3F), expected));
  }
  EXPECT_GT(likeness(normalised(got), normalised(expected)), 0.99);
}

INSTANTIATE_TEST_SUITE_P(Speakers, BothNetworks,
                         testing::Values(ops::Precision::f32, ops::Precision::int8));

}  // namespace
}  // namespace melisma::test
