// What a model's shape, its configuration and its host's memory allow.
#include <gmock/gmock.h>

#include "check/intercepted_cpu.h"
#include "models/recogniser.h"
#include "pipeline/setups.h"
#include "support/model_files.h"

namespace melisma::test {
namespace {

Model model_of(const ModelShape& shape, const std::string& generation_config) {
  const TemporaryFolder folder;
  write_random_model(folder.path(), {.shape = shape});
  write_file(folder / "generation_config.json", generation_config);
  return Model::load(folder.path(), cpu());
}

TEST(Translation, NeedsAWholeMultilingualDecoderOrTrainingForIt) {
  const auto translate = [](const ModelShape& shape, const std::string& generation_config) {
    validate({.task = Task::translate}, model_of(shape, generation_config));
  };
  const auto is_refused = testing::ThrowsMessage<Error>(testing::HasSubstr("medium or large-v3"));
  const ModelShape like_turbo = small_shape(128, 51866, 2, 1);
  EXPECT_THAT([&] { translate(like_turbo, R"({"task": "transcribe"})"); }, is_refused);
  EXPECT_THAT([&] { translate(small_shape(80, 51864, 1, 1), "{}"); }, is_refused);
  EXPECT_NO_THROW(translate(like_turbo, R"({"task": "translate"})"));
  EXPECT_NO_THROW(translate(small_shape(128, 51866, 1, 1), R"({"task": "transcribe"})"));
}

TEST(FineTune, ItsLanguageIsUsedUnlessTheOptionsSayOtherwise) {
  Transcriber tuned(model_of(small_shape(), R"({"language": "welsh"})"), 1);
  Transcriber plain(Model::load(random_model_path(), cpu()), 1);
  for (const Mode mode : {Mode::batched, Mode::sequential}) {
    const auto language = [&](Transcriber& transcriber, std::vector<std::string> languages) {
      TranscribeOptions options = brief_options(mode);
      options.languages = std::move(languages);
      return transcriber.transcribe(synthetic_waveform(kSampleRate), options).language;
    };
    const std::string detected = language(plain, {});
    ASSERT_NE(detected, "cy");
    EXPECT_EQ(language(tuned, {}), "cy");
    EXPECT_EQ(language(tuned, {"de"}), "de");
    EXPECT_EQ(language(tuned, {"auto"}), detected);
  }
}

/// Like a process in a cgroup, it is granted whatever it asks for.
class LimitedHost final : public check::InterceptedCpu {
 public:
  LimitedHost()
      : InterceptedCpu({"limited", ""}, true,
                       [](const calls::Call& call, Backend& cpu) { cpu.run(call); }) {}

  BackendTraits traits() const override { return {.batch_bytes = batch_bytes, .is_host = true}; }

  int64_t batch_bytes = 0;
};

TEST(HostMemory, WideBeamsLowerTheBatchSizeAsFarAsOneWindow) {
  const auto host = std::make_shared<LimitedHost>();
  const Model model = Model::load(random_model_path(), Device(host), ops::Precision::f32);
  const auto batch_size = [&](int windows_of_room, int beams) {
    host->batch_bytes = windows_of_room * model.recogniser().bytes_per_window(1);
    Transcriber transcriber(model);
    TranscribeOptions options = brief_options(Mode::batched);
    options.beam_size = beams;
    options.fold_padding = true;
    EXPECT_FALSE(transcriber.transcribe(synthetic_waveform(kSampleRate), options).segments.empty());
    return transcriber.batch_size();
  };
  EXPECT_EQ(batch_size(4, 1), 4);
  EXPECT_EQ(batch_size(4, 2), 4);
  EXPECT_EQ(batch_size(4, 8), 2);
  EXPECT_EQ(batch_size(1, 16), 1);
}

}  // namespace
}  // namespace melisma::test
