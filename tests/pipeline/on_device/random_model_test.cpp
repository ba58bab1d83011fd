// A small random model from samples to times. Folded padding keeps it within an emulator's reach.
#include <future>
#include <numeric>

#include "core/backend.h"
#include "models/whisper/encoder.h"
#include "pipeline/on_device/comparison.h"
#include "support/random_parakeet.h"

namespace melisma::test {
namespace {

using ops::Precision;

TranscribeOptions few_tokens(int beams) {
  TranscribeOptions options = brief_options(Mode::batched);
  options.languages = {"en"};
  options.fold_padding = true;
  options.max_window_tokens = 4;
  options.beam_size = beams;
  return options;
}

Transcript transcribe(const Model& model, const TranscribeOptions& options, uint32_t seed = 0) {
  return Transcriber(model, 1).transcribe(synthetic_waveform(kSampleRate * 9 / 10, seed), options);
}

Transcript on_cpu(const TranscribeOptions& options, uint32_t seed = 0) {
  return transcribe(Model::load(random_model_path(), cpu(), Precision::f32), options, seed);
}

TEST(RandomModel, InF16AgreesWithTheCpuThroughEveryFastPath) {
  const Device device = open_device();
  const Model model = Model::load(random_model_path(), device);
  const std::vector<FastPathState> before = device.backend().fast_paths();
  const Transcript transcript = transcribe(model, few_tokens(1));
  const Transcript expected = on_cpu(few_tokens(1));
  ASSERT_FALSE(expected.segments.empty());
  ASSERT_EQ(tokens_of(transcript), tokens_of(expected));
  EXPECT_NEAR(transcript.segments[0].avg_logprob, expected.segments[0].avg_logprob, 0.05);
  const std::vector<FastPathState> after = device.backend().fast_paths();
  for (size_t i = 0; i < after.size(); ++i)
    EXPECT_GT(after[i].uses, before[i].uses) << after[i].name;
}

TEST(RandomModel, InF32AgreesWithTheCpuWithBeams) {
  const Model model = Model::load(random_model_path(), open_device(), Precision::f32);
  expect_agreement(transcribe(model, few_tokens(2)), on_cpu(few_tokens(2)));
}

// Without positions the rows of padding are all the same, and merging those changes nothing.
TEST(RandomModel, ThinnedAgreesWithTheCpuInFull) {
  const TemporaryFolder folder;
  write_random_model(folder.path(), {.has_audio_positions = false});
  const Device device = open_device();
  TranscribeOptions options = few_tokens(1);
  const Transcript expected =
      transcribe(Model::load(folder.path(), cpu(), Precision::f32), options);
  options.thin_encoder = true;
  expect_agreement(transcribe(Model::load(folder.path(), device, Precision::f32), options),
                   expected);

  const Network network(*Checkpoint::open(folder.path()), "random", device, Precision::f32);
  const EncoderWindow window{Tensor::from(device, {4, 80}, synthetic_waveform(320)), {true, true}};
  Encoder encoder(network);
  encoder.begin({window});
  while (!encoder.advance({})) continue;
  const RowSizes& sizes = encoder.sizes(0);
  EXPECT_LT(std::ssize(sizes), window.rows() / 4);
  EXPECT_EQ(std::reduce(sizes.begin(), sizes.end()), kWindowPositions);
}

TEST(RandomModel, AgreesWithTheCpuUnderTheRepetitionRules) {
  TranscribeOptions options = few_tokens(2);
  options.repetition_penalty = 0.2;  // Favours repeats, so that both rules have work to do.
  options.no_repeat_ngram_size = 2;
  const Model model = Model::load(random_model_path(), open_device(), Precision::f32);
  const Transcript expected = on_cpu(options);
  expect_agreement(transcribe(model, options), expected);
  options.no_repeat_ngram_size = 0;
  EXPECT_NE(tokens_of(on_cpu(options)), tokens_of(expected));
  EXPECT_NE(tokens_of(on_cpu(few_tokens(2))), tokens_of(expected));
}

TEST(RandomParakeet, AgreesWithTheCpuInF32AndF16) {
  const RandomParakeet network;
  TranscribeOptions options = unreviewed_options();
  options.hotwords = "bad cafe";
  const auto transcribe_on = [&](const Device& device, Precision precision) {
    return transcribe(Model::load(network.folder.path(), device, precision), options);
  };
  const Transcript expected = transcribe_on(cpu(), Precision::f32);
  const Device device = open_device();
  for (const Precision precision : {Precision::f32, Precision::f16})
    expect_agreement(transcribe_on(device, precision), expected);
}

TEST(SharedDevice, ServesTwoTranscribersAtOnce) {
  const Model model = Model::load(random_model_path(), open_device(), Precision::f32);
  TranscribeOptions samples = few_tokens(1);
  samples.temperatures = {0.7};
  samples.languages = {};
  auto other = std::async(std::launch::async, [&] { return transcribe(model, samples, 1); });
  expect_agreement(transcribe(model, few_tokens(1)), on_cpu(few_tokens(1)));
  expect_agreement(other.get(), on_cpu(samples, 1));
}

}  // namespace
}  // namespace melisma::test
