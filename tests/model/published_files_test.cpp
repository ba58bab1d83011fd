// The files of openai/whisper-tiny, which are downloaded once.
#include <gmock/gmock.h>

#include "melisma/hub.h"
#include "melisma/transcriber.h"
#include "models/whisper/network.h"
#include "models/whisper/stock_models.h"
#include "models/whisper/tokenizer.h"
#include "support/fixture.h"
#include "support/pytorch_file.h"
#include "support/temporary_folder.h"

namespace melisma::test {
namespace {

using namespace whisper;

TEST(PublishedTiny, TokenizesAsTiktokenDoes) {
  const Tokenizer tokenizer(Checkpoint::open(fetch_model("tiny"))->text_tokens(), 51865);
  const nlohmann::json fixture = read_fixture("tokenizer.json");
  using Ids = std::vector<int32_t>;
  for (const auto& [text, ids] :
       fixture["encode"].get<std::vector<std::pair<std::string, Ids>>>()) {
    EXPECT_EQ(tokenizer.encode(text), ids) << text;
  }
  for (const auto& [ids, text] :
       fixture["decode"].get<std::vector<std::pair<Ids, std::string>>>()) {
    EXPECT_EQ(tokenizer.decode(ids), text);
  }
  EXPECT_EQ(tokenizer.non_speech_tokens(), fixture["non_speech"][0].get<Ids>());
}

TEST(PublishedTiny, IsStockAndNamesTheStockHeads) {
  const StoredModel model = read_hugging_face_folder(fetch_model("tiny"));
  EXPECT_TRUE(Checkpoint::open(fetch_model("tiny"))->harmless_shortcuts().fold_padding);
  EXPECT_THAT(model.alignment_heads, testing::SizeIs(6));
  EXPECT_EQ(stock_alignment_heads(model.shape), model.alignment_heads);
}

TEST(PublishedTiny, IsNotStockOnceAVectorOrAMatrixIsTuned) {
  for (const char* name :
       {"decoder.layer_norm.bias", "decoder.layers.3.encoder_attn.v_proj.weight"}) {
    StoredModel model = read_hugging_face_folder(fetch_model("tiny"));
    StoredTensor& tensor = model.tensors.at(name);
    std::string bytes(tensor.bytes());
    bytes[2] ^= 1;  // Moves the first value by under 1%.
    tensor = StoredTensor(ModelFile("tuned", bytes), name, Encoding::f32, tensor.shape(), 0);
    EXPECT_EQ(stock_shortcuts(model), Shortcuts{}) << name;
  }
}

/// Keeps each tensor that a network asks for, in f16, and the matrices of attention by columns.
class Recorder final : public Checkpoint {
 public:
  const ModelShape& shape() const override { return source_->shape(); }
  std::vector<std::string> text_tokens() const override { return source_->text_tokens(); }
  Shortcuts harmless_shortcuts() const override { return {}; }
  std::vector<AlignmentHead> alignment_heads() const override { return {}; }

  Tensor tensor(const std::string& name, const Shape& shape, const Device& device) const override {
    Tensor tensor = source_->tensor(name, shape, device);
    const Tensor halves = Tensor::empty(device, shape, DType::f16);
    const bool is_square = shape.rank() == 2 && shape[0] == shape[1];
    const Tensor view = is_square ? halves.transpose(0, 1) : halves;
    ops::copy(tensor, view);
    state_.emplace_back(name, pickled::tensor("Half", storages_.size(), 0, shape, view.strides()));
    halves.download(
        std::as_writable_bytes(std::span(storages_.emplace_back(2 * shape.count(), '\0'))));
    return tensor;
  }

  std::string openai_file() && {
    return pytorch_file(pickled::dictionary({{"dims", pickled::dimensions(shape())},
                                             {"model_state_dict", pickled::dictionary(state_)}}),
                        std::move(storages_));
  }

 private:
  std::unique_ptr<Checkpoint> source_ = open(fetch_model("tiny"));
  mutable Pairs state_;
  mutable std::vector<std::string> storages_;
};

TEST(PublishedTiny, IsTheSameModelAsAnOpenaiCheckpoint) {
  const Device cpu = Device::open("cpu", {.threads = 1});
  const TemporaryFolder folder;
  Recorder recorder;
  const Network network(recorder, "tiny", cpu, ops::Precision::f32);
  write_file(folder / "tiny.pt", std::move(recorder).openai_file());
  copy_file(fetch_model("tiny") / "tokenizer.json", folder / "tiny.tokenizer.json");
  EXPECT_TRUE(Checkpoint::open(folder / "tiny.pt")->harmless_shortcuts().fold_padding);

  const auto hear = [&](const std::filesystem::path& path) {
    TranscribeOptions options;
    options.word_timestamps = true;
    const Transcript transcript =
        Transcriber(Model::load(path, cpu), 1)
            .transcribe(*open_audio(MELISMA_SOURCE_DIR "/samples/hello.flac"), options);
    std::vector<std::tuple<std::vector<int32_t>, double, double>> words;
    for (const Segment& segment : transcript.segments) {
      for (const Word& word : segment.words)
        words.emplace_back(segment.tokens, word.start, word.end);
    }
    return words;
  };
  const auto expected = hear(fetch_model("tiny"));
  EXPECT_THAT(expected, testing::SizeIs(28));
  EXPECT_EQ(hear(folder / "tiny.pt"), expected);
}

}  // namespace
}  // namespace melisma::test
