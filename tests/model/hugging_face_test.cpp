#include <fmt/format.h>

#include "model/refusal.h"
#include "support/model_files.h"
#include "support/pytorch_file.h"
#include "support/random_model.h"
#include "support/temporary_folder.h"

namespace melisma::test {
namespace {

namespace fs = std::filesystem;
using Heads = std::vector<AlignmentHead>;

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

/// Begins as a folder that opens, with one small tensor.
class HuggingFaceFolder : public testing::Test {
 protected:
  HuggingFaceFolder() {
    write_file(config, config_json(small_shape()));
    write_file(folder / "vocab.json", vocabulary());
    write_tensors({embedding("model.decoder.embed_tokens.weight")});
  }

  static const std::string& vocabulary() {
    static const std::string kText = vocab_json(synthetic_tokens(51865));
    return kText;
  }
  NamedTensor embedding(const std::string& name, DType dtype = DType::f32) const {
    return {name, {2, 3}, dtype, encode_floats(values, dtype)};
  }
  void write_tensors(const std::vector<NamedTensor>& tensors, int misalignment = 0) const {
    write_file(weights, safetensors_file(tensors, misalignment));
  }
  std::unique_ptr<Checkpoint> open() const { return Checkpoint::open(folder.path()); }
  Tensor read_embedding(const Shape& shape = {2, 3}) const {
    return open()->tensor("decoder.token_embedding.weight", shape, cpu);
  }
  Heads heads_given(const std::string& list) const {
    write_file(folder / "generation_config.json", R"({"alignment_heads": )" + list + "}");
    return open()->alignment_heads();
  }
  void expect_refused(const fs::path& file, const std::string& cause) const {
    expect_refusal([&] { open()->text_tokens(); }, file, cause);
  }

  const TemporaryFolder folder;
  const fs::path config = folder / "config.json";
  const fs::path weights = folder / "model.safetensors";
  const fs::path index = folder / "model.safetensors.index.json";
  const Device cpu = Device::open("cpu", {.threads = 1});
  const std::vector<float> values = {1, -2, 0.5F, 0, 96, -0.125F};
};

TEST_F(HuggingFaceFolder, FindsTensorsInShardsByTheirReferenceNames) {
  const RandomModel model = {.shape = small_shape(128, 51866, 2, 1), .shards = 3, .seed = 7};
  write_random_model(folder / "shards", model);
  const auto checkpoint = Checkpoint::open(folder / "shards");
  EXPECT_EQ(checkpoint->shape(), model.shape);
  EXPECT_EQ(checkpoint->harmless_shortcuts(), Shortcuts{});
  const std::vector<std::tuple<std::string, std::string, Shape>> names = {
      {"encoder.conv1.weight", "encoder.conv1.weight", {128, 128, 3}},
      {"encoder.ln_post.bias", "encoder.layer_norm.bias", {128}},
      {"encoder.blocks.1.attn.out.bias", "encoder.layers.1.self_attn.out_proj.bias", {128}},
      {"encoder.blocks.1.attn_ln.bias", "encoder.layers.1.self_attn_layer_norm.bias", {128}},
      {"encoder.blocks.0.mlp.2.weight", "encoder.layers.0.fc2.weight", {128, 512}},
      {"decoder.positional_embedding", "decoder.embed_positions.weight", {448, 128}},
      {"decoder.blocks.0.cross_attn.value.bias",
       "decoder.layers.0.encoder_attn.v_proj.bias",
       {128}},
      {"decoder.blocks.0.mlp_ln.weight", "decoder.layers.0.final_layer_norm.weight", {128}}};
  for (const auto& [name, stored, shape] : names) {
    EXPECT_EQ(checkpoint->tensor(name, shape, cpu).to_floats(), random_weights(stored, shape, 7));
  }
}

TEST_F(HuggingFaceFolder, ReadsEachTypeAtAnyAlignment) {
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) {
    for (int misalignment = 0; misalignment < 4; ++misalignment) {
      write_tensors({embedding("model.decoder.embed_tokens.weight", dtype)}, misalignment);
      const Tensor tensor = read_embedding();  // It outlives its checkpoint.
      EXPECT_EQ(tensor.dtype(), dtype);
      EXPECT_EQ(tensor.to_floats(), values);
    }
  }
}

TEST_F(HuggingFaceFolder, TakesATiedEmbeddingUnderEitherNameOrBoth) {
  const NamedTensor bare = embedding("decoder.embed_tokens.weight");
  NamedTensor projection = embedding("proj_out.weight");
  for (const auto& tensors : {std::vector{bare}, {projection}, {bare, projection}}) {
    write_tensors(tensors);
    EXPECT_EQ(read_embedding().to_floats(), values);
  }
  projection.bytes.back() ^= 1;
  write_tensors({bare, projection});
  expect_refused(folder.path(), "proj_out.weight differs");
}

TEST_F(HuggingFaceFolder, NamesAMissingOrMisshapenTensor) {
  expect_refusal([&] { read_embedding({3, 2}); }, weights, "has shape [2, 3]");
  write_tensors({});
  expect_refusal([&] { read_embedding(); }, folder.path(), "embed_tokens.weight\" is missing");
}

TEST_F(HuggingFaceFolder, ReadsTheVocabularyFromEitherFile) {
  EXPECT_EQ(open()->text_tokens(), synthetic_tokens(51865));
  fs::remove(folder / "vocab.json");
  expect_refused(folder.path(), "no tokenizer.json or vocab.json");
  write_file(folder / "tokenizer.json",
             R"({"added_tokens": [{"id": 3, "model": {"vocab": {"a": 1}}}], "vocab": {"b": 2},
                 "model": {"merges": [["a", "b"]], "size": 5, "vocab": )" +
                 vocabulary() + "}}");
  EXPECT_EQ(open()->text_tokens(), synthetic_tokens(51865));
}

TEST_F(HuggingFaceFolder, AcceptsByteOrderMarksAndWindowsLineEnds) {
  write_file(config, "\xEF\xBB\xBF" + replaced(config_json(small_shape()), "\n", "\r\n"));
  write_file(folder / "vocab.json", "\xEF\xBB\xBF" + vocabulary() + "\r\n");
  EXPECT_EQ(open()->shape(), small_shape());
  EXPECT_EQ(open()->text_tokens(), synthetic_tokens(51865));
}

TEST_F(HuggingFaceFolder, RefusesADamagedOrForeignVocabulary) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {vocabulary().substr(0, 9999), "damaged JSON"},
      {"[1, 2]", "has no token 0"},
      {replaced(vocabulary(), ":300,", ":60000,"), "has no token 300"},
      {replaced(vocabulary(), ":300,", ":299,"), "299 is given twice"},
      {replaced(vocabulary(), "\":300,", "▁\":300,"), "not spelled in the byte alphabet"},
      {replaced(vocabulary(), "\"a\":", "\"aa\":"), "no token for byte 97"},
      {vocab_json(synthetic_tokens(51864)), "text ends at token 50256, not 50257"}};
  for (const auto& [text, cause] : cases) {
    write_file(folder / "vocab.json", text);
    expect_refused(folder / "vocab.json", cause);
  }
}

TEST_F(HuggingFaceFolder, SortsAlignmentHeadsAndDistrustsATeachers) {
  EXPECT_EQ(open()->alignment_heads(), Heads{});
  EXPECT_EQ(heads_given("[[1, 1], [0, 1], [1, 0], [0, 1]]"), (Heads{{0, 1}, {1, 0}, {1, 1}}));
  for (const char* list : {"[[1, 1], [2, 0]]", "[[0, 2]]", "[[-1, 0]]", "[]", "null"}) {
    EXPECT_EQ(heads_given(list), Heads{}) << list;
  }
  expect_refusal([&] { heads_given("[[1]]"); }, folder / "generation_config.json", "JSON");
}

TEST_F(HuggingFaceFolder, ReadsAFineTunesLanguageHoweverItIsSpelled) {
  const auto language_given = [&](const std::string& value) {
    write_file(folder / "generation_config.json", R"({"language": )" + value + "}");
    return open()->speciality().language;
  };
  for (const char* german : {R"("de")", R"("German")", R"("<|de|>")"}) {
    EXPECT_EQ(language_given(german), 2) << german;
  }
  for (const char* none : {"null", "7", R"("")", R"("<|>")", R"("klingon")", R"("yue")"}) {
    EXPECT_EQ(language_given(none), std::nullopt) << none;
  }
  write_file(config, config_json(small_shape(80, 51864)));
  EXPECT_EQ(language_given(R"("de")"), std::nullopt);
}

TEST_F(HuggingFaceFolder, FallsBackOnTheHeadsOfTheStockModelOfItsShape) {
  ModelShape turbo = small_shape(128, 51866, 32, 4);
  turbo.width = 1280;
  write_file(config, config_json(turbo));
  const Heads stock = {{2, 4}, {2, 11}, {3, 3}, {3, 6}, {3, 11}, {3, 14}};
  EXPECT_EQ(open()->alignment_heads(), stock);
  EXPECT_EQ(heads_given("[[7, 0], [10, 17]]"), stock);
  EXPECT_EQ(heads_given("[[3, 19]]"), (Heads{{3, 19}}));
}

TEST_F(HuggingFaceFolder, RefusesAConfigurationThatIsNotWhispers) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"whisper", "wav2\\nvec2", R"(a "wav2\nvec2" model)"},
      {"51865", "32000", "vocabulary size is 32000"},
      {"128", "1000000000", "width is 1000000000"},
      {"128", "4294967424", "d_model is out of range"},
      {"128", "1e99", "whole number for d_model"},
      {"\"d_model\"", "\"width\"", "d_model"},
      {"_heads\": 2", "_heads\": 4", "only heads of 64"},
      {"1500", "750", "audio positions is 750, where 1500"},
      {"{", R"({"activation_function": "relu",)", "must be gelu"},
      {"{", R"({"scale_embedding": true,)", "scale_embedding"},
      {"}", "", "damaged JSON"},
      {"}", std::string(5 << 20, ' '), "the limit is"}};
  for (const auto& [from, to, cause] : cases) {
    write_file(config, replaced(config_json(small_shape()), from, to));
    expect_refused(config, cause);
  }
  fs::remove(config);
  expect_refused(config, "No such file");
}

TEST_F(HuggingFaceFolder, RefusesDamagedWeights) {
  const auto file_of = [](const std::string& dtype, const std::string& shape,
                          const std::string& offsets) {
    const std::string header = fmt::format(
        R"({{"x":{{"dtype":"{}","shape":[{}],"data_offsets":[{}]}}}})", dtype, shape, offsets);
    return bytes_of(uint64_t{header.size()}) + header + std::string(16, '\0');
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "empty"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS pointer"},
      {"<!DOCTYPE html><title>Not found</title>", "not a safetensors file"},
      {bytes_of(~uint64_t{0}) + "{}", "truncated"},
      {file_of("F32", "5", "0,20"), "truncated"},
      {file_of("F32", "1", "9223372036854775803,9223372036854775807"), "truncated"},
      {file_of("F32", "2", "0,16"), "does not match its offsets"},
      {file_of("F32", "2", "-8,0"), "does not match its offsets"},
      {file_of("F32", "2", "0"), "unexpected JSON"},
      {file_of("F32", "4294967296,4294967296", "0,0"), "impossible shape"},
      {file_of("F32", "-2,-2", "0,16"), "impossible shape"},
      {file_of("F32", "1,1,1,1,1,1,1,1,1", "0,4"), "more than 8 axes"}};
  for (const auto& [bytes, cause] : cases) {
    write_file(weights, bytes);
    expect_refused(weights, cause);
  }
}

TEST_F(HuggingFaceFolder, RefusesAnIntegerTensorOnlyWhenItIsUsed) {
  const std::string file = safetensors_file(std::vector{embedding("decoder.embed_tokens.weight")});
  write_file(weights, replaced(file, "F32", "I32"));
  EXPECT_EQ(open()->shape(), small_shape());
  expect_refusal([&] { read_embedding(); }, weights, "type \"I32\"");
}

TEST_F(HuggingFaceFolder, ReadsPyTorchWeightsWhereThereAreNoSafetensors) {
  const std::string tied = pickled::tensor("Half", 0, 0, {2, 3}, {1, 2});
  const std::string state =
      pickled::dictionary({{"model.decoder.embed_tokens.weight", tied}, {"proj_out.weight", tied}});
  write_file(folder / "pytorch_model.bin",
             pytorch_file(state, {encode_floats(values, DType::f16)}));
  EXPECT_EQ(read_embedding().to_floats(), values);
  fs::remove(weights);
  const std::vector<float> transposed = {1, 0.5F, 96, -2, 0, -0.125F};
  EXPECT_EQ(read_embedding().to_floats(), transposed);

  fs::rename(folder / "pytorch_model.bin", folder / "2.bin");
  write_file(folder / "1.bin", pytorch_file("}"));
  write_file(folder / "pytorch_model.bin.index.json",
             R"({"weight_map":{"a":"1.bin","b":"2.bin"}})");
  EXPECT_EQ(read_embedding().to_floats(), transposed);
}

TEST_F(HuggingFaceFolder, RefusesAShardThatIsMissingOrElsewhere) {
  fs::remove(weights);
  write_file(index, R"({"weight_map": {"x": "absent.safetensors"}})");
  expect_refused(folder / "absent.safetensors", "No such file");
  write_file(index, R"({"weight_map": {"x": "../model.safetensors"}})");
  expect_refused(index, "not a file of this folder");
}

TEST_F(HuggingFaceFolder, SaysWhatAnotherKindOfFolderHolds) {
  expect_refusal([&] { Checkpoint::open(weights); }, weights, "name its folder");
  fs::remove(weights);
  expect_refused(folder.path(), "no model.safetensors");
  for (const auto& [file, cause] :
       {std::pair{"adapter_config.json", "adapter"}, {"model.bin", "CTranslate2"}}) {
    write_file(folder / file, "x");
    expect_refused(folder.path(), cause);
  }
}

}  // namespace
}  // namespace melisma::test
