#include <algorithm>
#include <bit>

#include "model/refusal.h"
#include "support/fixture.h"
#include "support/model_files.h"
#include "support/random_model.h"
#include "support/temporary_folder.h"

namespace melisma::test {
namespace {

class GgmlFile : public testing::Test {
 protected:
  std::unique_ptr<Checkpoint> open(const std::string& bytes) const {
    write_file(path, bytes);
    return Checkpoint::open(path);
  }
  void expect_refused(const std::string& bytes, const std::string& cause) const {
    expect_refusal([&] { open(bytes); }, path, cause);
  }
  std::string header(int32_t file_type) const { return ggml_header(shape, file_type, tokens); }

  const TemporaryFolder folder;
  const std::filesystem::path path = folder / "ggml-test.bin";
  const Device cpu = Device::open("cpu", {.threads = 1});
  const ModelShape shape = small_shape(80, 51864, 3, 2);
  const std::vector<std::string> tokens = synthetic_tokens(51864);
  const std::vector<float> values = {1, -2, 0.5F, 0, 96, -0.125F};
};

TEST_F(GgmlFile, ReadsShapeVocabularyAndFloatingTensors) {
  const auto checkpoint =
      open(header(1) + ggml_tensor("odd", {2, 3}, 1, encode_floats(values, DType::f16)) +
           ggml_tensor("conv.bias", {6, 1}, 0, encode_floats(values, DType::f32)));
  EXPECT_EQ(checkpoint->shape(), shape);
  EXPECT_EQ(checkpoint->text_tokens(), tokens);
  EXPECT_EQ(checkpoint->tensor("odd", {2, 3}, cpu).to_floats(), values);
  EXPECT_EQ(checkpoint->tensor("conv.bias", {6}, cpu).to_floats(), values);
  expect_refusal([&] { checkpoint->tensor("odd", {3, 2}, cpu); }, path, "has shape [2, 3]");
  expect_refusal([&] { checkpoint->tensor("absent", {6}, cpu); }, path, "is missing");
}

TEST_F(GgmlFile, DequantizesExactlyAsGgmlDoes) {
  const nlohmann::json cases = read_fixture("quantized_blocks.json");
  ASSERT_EQ(cases.size(), 5);
  for (const nlohmann::json& blocks : cases) {
    const std::vector<uint8_t> two_blocks = blocks["bytes"];
    const std::vector<float> their_values = blocks["values"];
    constexpr int kRows = 2500;  // More than one piece, and no piece like another.
    std::string bytes;
    std::vector<float> expected;
    for (unsigned row = 0; row < kRows; ++row) {
      const size_t block = std::popcount(row) % 2;
      const size_t size = two_blocks.size() / 2;
      std::copy_n(&two_blocks[block * size], size, std::back_inserter(bytes));
      std::copy_n(&their_values[block * 32], 32, std::back_inserter(expected));
    }
    const auto checkpoint = open(header(blocks["file_type"]) +
                                 ggml_tensor("x", {kRows, 32}, blocks["tensor_type"], bytes));
    EXPECT_EQ(checkpoint->tensor("x", {kRows, 32}, cpu).to_floats(), expected) << blocks["name"];
  }
}

TEST_F(GgmlFile, DropsStoredSpecialTokensAndTakesStockHeads) {
  ModelShape base_en = small_shape(80, 51864, 6, 6);
  base_en.width = 512;
  std::vector<std::string> stored = tokens;
  stored.emplace_back("<|endoftext|>");
  const auto checkpoint = open(ggml_header(base_en, 1, stored));
  EXPECT_EQ(checkpoint->text_tokens(), tokens);
  EXPECT_EQ(checkpoint->alignment_heads(),
            (std::vector<AlignmentHead>{{3, 3}, {4, 7}, {5, 1}, {5, 5}, {5, 7}}));
  EXPECT_EQ(checkpoint->harmless_shortcuts(), Shortcuts{});
}

TEST_F(GgmlFile, NamesTheFormatsThatItDoesNotRead) {
  expect_refused(header(2012), "q4_K");
  expect_refused(header(1) + ggml_tensor("x", {256}, 14, ""), "q6_K");
  expect_refused(header(1) + ggml_tensor("x", {32}, 9, ""), "type 9");
  expect_refused(header(1002), "version 1");
  expect_refused("GGUF\3", "GGUF");
  expect_refused("PK\3\4archive", "damaged zip archive");
  expect_refused("RIFF....WAVE", "neither");
  expect_refusal([&] { Checkpoint::open(folder / "absent"); }, folder / "absent", "No such file");
}

TEST_F(GgmlFile, RefusesTruncationAnywhere) {
  const std::string start = header(0);
  const std::string whole = start + ggml_tensor("x", {6}, 0, encode_floats(values, DType::f32));
  for (const size_t size : {size_t{4}, size_t{30}, size_t{1000}, start.size() - 1, start.size() + 2,
                            start.size() + 16, whole.size() - 1}) {
    expect_refused(whole.substr(0, size), "truncated");
  }
}

TEST_F(GgmlFile, RefusesAbsurdSizes) {
  const std::string start = header(1);
  const auto with_largest_at = [&](size_t offset) {
    return std::string(start).replace(offset, 4, bytes_of(INT32_MAX));
  };
  constexpr size_t kTokenCount = 56 + 80 * 201 * 4;
  expect_refused(with_largest_at(12), "encoder's width");
  expect_refused(with_largest_at(20), "encoder layers");
  expect_refused(with_largest_at(28), "decoder's width");
  expect_refused(with_largest_at(48), "mel filters");
  expect_refused(with_largest_at(kTokenCount), "number of tokens");
  expect_refused(with_largest_at(kTokenCount + 4), "token's length");
  expect_refused(start + ggml_tensor("x", {1, 1, 1, 1, 1}, 0, ""), "rank is 5");
  expect_refused(start + ggml_tensor("x", {INT32_MAX, INT32_MAX}, 0, ""), "impossible shape");
  expect_refused(start + ggml_tensor("x", {32, 33}, 8, ""), "impossible shape");
  const std::string tensor = ggml_tensor("x", {1}, 0, "1234");
  expect_refused(start + tensor + tensor, "given twice");
}

}  // namespace
}  // namespace melisma::test
