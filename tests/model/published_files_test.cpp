// The files of openai/whisper-tiny, which are downloaded once.
#include <gmock/gmock.h>

#include "melisma/hub.h"
#include "models/whisper/stock_models.h"
#include "models/whisper/tokenizer.h"
#include "support/fixture.h"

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
  EXPECT_TRUE(Checkpoint::open(fetch_model("tiny"))->is_stock());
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
    EXPECT_FALSE(has_stock_weights(model)) << name;
  }
}

}  // namespace
}  // namespace melisma::test
