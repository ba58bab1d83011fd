// Other people's models: those that lack a tokenizer, and those that cannot be used.
#include "io/mock_hub.h"
#include "support/pytorch_file.h"

namespace melisma::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

/// Only openai's repositories have a tokenizer, which holds the repository's name.
class FineTunes : public Hub {
 protected:
  FineTunes() {
    files_.erase("vocab.json");
    interfere_ = [this](const Request& request) -> std::optional<std::string> {
      if (!request.path.ends_with("/tokenizer.json")) return {};
      if (!request.path.starts_with("/openai/")) return http_head(404);
      files_["tokenizer.json"].bytes = request.path.substr(1, request.path.find("/resolve") - 1);
      return {};
    };
  }

  fs::path write_checkpoint(const std::string& name, int vocabulary) const {
    fs::path folder = home_ / name;
    fs::create_directory(folder);
    write_file(folder / "config.json", config_json(small_shape(80, vocabulary)));
    write_file(folder / kWeights, name);
    return folder;
  }
};

TEST_F(FineTunes, ARepositoryWithoutATokenizerGetsOpenaisAndThenNeedsNoNetwork) {
  const fs::path folder = fetch_model("a/tuned");
  EXPECT_EQ(read_file(folder / "tokenizer.json"), "openai/whisper-tiny");
  EXPECT_EQ(read_file(folder / "generation_config.json"), "{}");
  EXPECT_TRUE(read_file(folder / kWeights) == weights());
  EXPECT_EQ(store_.take_requests().size(), 1);
  EXPECT_FALSE(fs::exists(home_ / "hub/models--a--tuned/snapshots" / kCommit / "tokenizer.json"));
  hub_.take_requests();
  EXPECT_EQ(fetch_model("a/tuned"), folder);
  EXPECT_THAT(hub_.take_requests(), IsEmpty());
}

TEST_F(FineTunes, ATokenizerThatIsOnlyMissingFromTheCacheIsFetched) {
  fetch_model("tiny");
  fs::remove(fetch_model("small") / "tokenizer.json");
  EXPECT_EQ(read_file(fetch_model("small") / "tokenizer.json"), "openai/whisper-small");
}

TEST_F(FineTunes, AFolderGetsTheVocabularyOfItsKindAndIsLeftAsItIs) {
  for (const auto& [name, vocabulary, source] :
       {std::tuple{"english", 51864, "openai/whisper-tiny.en"},
        {"v2", 51865, "openai/whisper-tiny"},
        {"v3", 51866, "openai/whisper-tiny"}}) {
    const fs::path folder = write_checkpoint(name, vocabulary);
    const fs::path joined = fetch_model(folder.string());
    EXPECT_EQ(read_file(joined / "tokenizer.json"), source);
    EXPECT_EQ(read_file(joined / kWeights), name);
    EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 2);
    write_file(folder / "generation_config.json", "later");
    EXPECT_EQ(read_file(fetch_model(folder.string()) / "generation_config.json"), "later");
  }
  EXPECT_THAT(store_.take_requests(), IsEmpty());
}

TEST_F(FineTunes, AnOpenaiCheckpointGetsTheVocabularyOfItsKindUnlessItHasItsOwn) {
  const fs::path file = home_ / "tuned.pt";
  write_file(home_ / "tokenizer.json", "another model's");
  for (const auto& [vocabulary, source] :
       {std::pair{51864, "openai/whisper-tiny.en"}, {51866, "openai/whisper-tiny"}}) {
    const std::string dims = pickled::dimensions(small_shape(80, vocabulary));
    write_file(file, pytorch_file(pickled::dictionary({{"dims", dims}})));
    const fs::path link = fetch_model(file.string());
    EXPECT_EQ(link.filename(), "tuned.pt");
    EXPECT_TRUE(fs::equivalent(link, file));
    EXPECT_EQ(read_file(link.parent_path() / "tuned.tokenizer.json"), source);
    EXPECT_EQ(fetch_model(link.string()), link);
  }
  EXPECT_THAT(store_.take_requests(), IsEmpty());
  write_file(home_ / "tuned.tokenizer.json", "its own");
  EXPECT_EQ(fetch_model(file.string()), file);
}

TEST_F(FineTunes, OfflineAnyCachedModelLendsItsVocabulary) {
  const std::string folder = write_checkpoint("step-500", 51865);
  set("HF_HUB_OFFLINE", "1");
  EXPECT_THAT(error_of(folder, ErrorKind::network), HasSubstr("step-500: has no tokenizer.json"));
  set("HF_HUB_OFFLINE", "");
  fetch_model("base");
  set("HF_HUB_OFFLINE", "1");
  EXPECT_EQ(read_file(fetch_model(folder) / "tokenizer.json"), "openai/whisper-base");
}

TEST_F(FineTunes, AnotherArchitectureIsRefusedBeforeItsWeights) {
  const std::string whisper = config_json(small_shape()).substr(1);
  int count = 0;
  for (const auto& [config, cause] :
       {std::pair<std::string, const char*>{R"({"model_type": "wav2vec2"})", "not Whisper"},
        {R"({"architectures": ["WhisperForAudioClassification"],)" + whisper, "half of Whisper"},
        {R"({"quantization_config": {"load_in_8bit": true},)" + whisper, "quantised"},
        {R"({"activation_function": "relu",)" + whisper, "must be gelu"},
        {R"({"model_type": "parakeet_ctc"})", "only TDT"},
        {R"({"model_type": "whisper", "n_mels": 80})", "num_mel_bins"},
        {config_json(small_shape(80, 32000)), "vocabulary size is 32000"}}) {
    files_["config.json"] = {config, "config"};
    EXPECT_THAT(error_of(fmt::format("a/{}", ++count), ErrorKind::model), HasSubstr(cause));
  }
  EXPECT_THAT(store_.take_requests(), IsEmpty());
}

TEST_F(Hub, ParakeetComesWithTheDescriptionOfItsFeatures) {
  files_["config.json"] = {R"({"model_type": "parakeet_tdt", "encoder_config": {}})", "config"};
  files_["processor_config.json"] = {"features", "processor"};
  const fs::path folder = fetch_model("parakeet");
  EXPECT_THAT(folder.string(), HasSubstr("models--nvidia--parakeet-tdt-0.6b-v3"));
  EXPECT_EQ(read_file(folder / "processor_config.json"), "features");
  hub_.take_requests();
  EXPECT_EQ(fetch_model("parakeet"), folder);
  EXPECT_THAT(hub_.take_requests(), IsEmpty());
}

TEST_F(FineTunes, ARepositoryOfAnotherFormatSaysWhatItHolds) {
  files_ = {{"adapter_config.json", {"{}", "adapter"}}};
  EXPECT_THAT(error_of("a/bare", ErrorKind::model), HasSubstr("a/bare: holds only a LoRA adapter"));
  files_["config.json"] = {R"({"lang_ids": []})", "config"};
  for (const auto& [file, cause] :
       {std::pair{"adapter_config.json", "LoRA adapter"}, {"model.bin", "CTranslate2"}}) {
    files_[file] = {"large", "other"};
    EXPECT_THAT(error_of("a/b", ErrorKind::model), HasSubstr(cause));
  }
  for (const Request& request : hub_.take_requests()) {
    EXPECT_TRUE(request.method == "HEAD" || request.path.ends_with("/config.json")) << request.path;
  }
}

}  // namespace
}  // namespace melisma::test
