// Parakeet's files, its vocabulary, and what the host does beside its search.
#include "model/refusal.h"
#include "models/parakeet/hotwords.h"
#include "models/parakeet/transduction.h"
#include "property.h"
#include "support/random_parakeet.h"

namespace melisma::test {
namespace {

using nlohmann::json;
using parakeet::Pieces;
using testing::ElementsAre;

class ParakeetFolder : public testing::Test {
 protected:
  Model load() const { return Model::load(network.folder.path(), Device::open("cpu")); }

  /// With a JSON merge patch to one file.
  void expect_refused(const char* file, const char* patch, const std::string& cause) {
    json content = network.record["files"].value(file, json::object());
    content.merge_patch(json::parse(patch));
    write_file(network.folder / file, content.dump());
    expect_refusal([&] { load(); }, network.folder / file, cause);
  }

  RandomParakeet network{"biased"};
};

TEST_F(ParakeetFolder, AConfigurationThatWouldRunWronglyIsRefused) {
  for (const auto& [patch, cause] :
       {std::pair{R"({"model_type": "parakeet_ctc"})", "only TDT"},
        {R"({"quantization_config": {"bits": 4}})", "quantised"},
        {R"({"encoder_config": null})", "no encoder_config"},
        {R"({"encoder_config": {"hidden_act": "gelu"}})", "hidden_act must be silu"},
        {R"({"encoder_config": {"subsampling_factor": 4}})", "subsampling_factor is 4"},
        {R"({"encoder_config": {"num_key_value_heads": 1}})", "num_key_value_heads"},
        {R"({"encoder_config": {"hidden_size": 176}})", "only heads of"},
        {R"({"encoder_config": {"conv_kernel_size": 4}})", "odd"},
        {R"({"encoder_config": {"num_hidden_layers": 1000000}})", "1 to 64"},
        {R"({"durations": [0, 2, 4]})", "count up"},
        {R"({"blank_token_id": 0})", "blank_token_id is 0"}}) {
    expect_refused("config.json", patch, cause);
  }
}

TEST_F(ParakeetFolder, OtherFeaturesAreRefused) {
  expect_refused("processor_config.json", R"({"feature_extractor": {"sampling_rate": 8000}})",
                 "sampling_rate is 8000");
  expect_refused("processor_config.json", R"({"n_fft": 256})", "win_length is 400");
}

TEST_F(ParakeetFolder, AnotherModelsVocabularyIsRefused) {
  expect_refused("tokenizer.json", R"({"model": {"vocab": {"a": null}}})", "has no token 8");
  expect_refused("tokenizer.json", R"({"model": {"vocab": {"z": 3}}})", "token 3 is given twice");
}

TEST_F(ParakeetFolder, AMissingTensorIsNamed) {
  network.record["tensors"].erase("encoder.layers.0.self_attn.bias_v");
  network.write();
  expect_refusal([&] { load(); }, network.folder.path(), "self_attn.bias_v\" is missing");
}

TEST_F(ParakeetFolder, AnyValueInItsFilesIsReadOrRefused) {
  const std::vector<json> values = {nullptr, true, -1, 0, 3, 0.5, 1e30, "x", {1, 2}, {{"a", 1}}};
  const json leaves = network.record["files"].flatten();
  check_property([&] {
    const auto leaf = std::next(leaves.begin(), *rc::gen::inRange<int>(0, std::ssize(leaves)));
    json files = network.record["files"];
    files[json::json_pointer(leaf.key())] = values[*rc::gen::inRange<size_t>(0, values.size())];
    for (const auto& [name, content] : files.items())
      write_file(network.folder / name, content.dump());
    try {
      const parakeet::Config config =
          parakeet::read_config(ModelFile(network.folder / "config.json"));
      const Pieces pieces(ModelFile(network.folder / "tokenizer.json"), config.rules.blank);
      RC_ASSERT(pieces.text_tokens() + 1 == config.tokens);
    } catch (const Error& error) {
      RC_ASSERT(error.kind() == ErrorKind::model);
    }
  });
}

TEST(ParakeetPieces, SpellSpacesAndBytesButNoControlTokens) {
  const TemporaryFolder folder;
  write_file(folder / "a.json",
             R"({"model": {"vocab": [["<unk>", 0], ["\u2581caf", -1], ["<0xC3>", 0],
                                     ["<0xA9>", 0], ["<", -2], ["<|en|>", 0]]}})");
  const Pieces pieces(ModelFile(folder / "a.json"), 6);
  EXPECT_EQ(pieces.decode(std::vector{5, 1, 2, 3, 0, 4}), " café<");
  EXPECT_THAT(pieces.encode(" café?<"), ElementsAre(1, 2, 3, 4));
}

const Pieces& few_pieces() {
  static const Pieces kPieces({" ", " K", " Ku", "u", "b", "be", "e", " the", ".", "", " k"});
  return kPieces;
}

TEST(ParakeetHotwords, FavourEveryWayToGoOnWithAWord) {
  parakeet::Hotwords hotwords(few_pieces(), "(Kube), ");
  const auto favoured = [&] {
    std::vector<std::string> texts;
    const std::vector<float> bonuses = hotwords.bonuses();
    for (int32_t id = 0; id < few_pieces().text_tokens(); ++id) {
      if (bonuses[id] > 0) texts.push_back(few_pieces().bytes_of(id));
    }
    EXPECT_EQ(bonuses.at(few_pieces().text_tokens()), 0);
    return texts;
  };
  EXPECT_THAT(favoured(), ElementsAre(" K", " Ku"));
  hotwords.follow(1);
  EXPECT_THAT(favoured(), ElementsAre(" K", " Ku", "u"));
  hotwords.follow(3);
  EXPECT_THAT(favoured(), ElementsAre(" K", " Ku", "b", "be"));
  hotwords.follow(3);  // It leaves the tree.
  EXPECT_THAT(favoured(), ElementsAre(" K", " Ku"));
  hotwords.follow(2);
  EXPECT_THAT(favoured(), ElementsAre(" K", " Ku", "b", "be"));
}

TEST(ParakeetAlignment, OpensWithAWordAndTimesAMarkWithTheWordBeforeIt) {
  const Hypothesis hypothesis = {.tokens = {8, 5, 0, 9, 7, 8, 0},
                                 .logprobs = std::vector(7, -1.0F)};
  std::vector<FrameRange> spans;
  for (int64_t i = 0; i < 7; ++i) spans.push_back({100 * i, 100 * i + 8});
  const Alignment aligned = parakeet::align(few_pieces(), hypothesis, spans);
  EXPECT_EQ(few_pieces().decode(aligned.tokens), " be the.");
  EXPECT_THAT(aligned.frames, ElementsAre(100, 100, 400, 400, 408));
}

}  // namespace
}  // namespace melisma::test
