// Writes valid inputs for each fuzz target to start from, into corpus/<target>.
#include "fuzz/fuzz.h"
#include "support/model_files.h"
#include "support/onnx_file.h"
#include "support/pytorch_file.h"
#include "support/random_model.h"

namespace melisma::test {
namespace {

void write_seed(const std::string& target, const std::string& name, std::string_view bytes) {
  const std::filesystem::path folder = "corpus/" + target;
  std::filesystem::create_directories(folder);
  write_file(folder / name, bytes);
}

std::string ggml_seed() {
  const std::vector<std::string> tokens = {"a", "bc", "", "d", "e", "f", "g"};
  std::string file = ggml_header(small_shape(1), 2002, tokens);
  file.replace(fuzz::kGgmlTokensOffset - 4, 4,
               bytes_of(fuzz::kGgmlOmittedTokens + static_cast<int32_t>(tokens.size())));
  for (const auto& [type, size] :
       {std::pair{0, 128}, {1, 64}, {2, 18}, {3, 20}, {6, 22}, {7, 24}, {8, 34}}) {
    file += ggml_tensor(std::to_string(type), {1, 32}, type, std::string(size, '1'));
  }
  return file;
}

/// 16-bit mono, with a tag ahead of its samples.
std::string wav_seed(uint32_t rate, uint32_t stated_size) {
  return "RIFF" + bytes_of(uint32_t{56}) + "WAVEfmt " + bytes_of(uint32_t{16}) +
         bytes_of(uint32_t{0x10001}) + bytes_of(rate) + bytes_of(2 * rate) +
         bytes_of(uint32_t{0x100002}) + "LIST" + bytes_of(uint32_t{4}) + "INFOdata" +
         bytes_of(stated_size) + "12345678";
}

/// In the short opcodes that Python chooses, which mutate better than those of pytorch_file.h.
std::string pickle_seed() {
  const std::string storage =
      "(\x8C\7storagectorch\nHalfStorage\n\x8C\1"
      "0tQq\2";
  return pickled::dictionary(
      {{"view", "ctorch._utils\n_rebuild_tensor_v2\nq\1(" + storage + "K\1K\2K\3\x86K\1K\2\x86tR"},
       {"nested", pickled::dictionary({{"again", "h\1(h\2K\4K\5\x85K\1\x85\x89tR\x94"}}) + "Nb"},
       {"counter", pickled::tensor("Long", 1, 0, {}, {})},
       {"parameter", "\x8C\14torch._utils\x8C\22_rebuild_parameter\x93h\3\x88\x86R"},
       {"list", "](M\1\1G12345678e"}});
}

void write_seeds() {
  write_seed("pytorch", "pickle", pickle_seed());
  write_seed("pytorch", "archive", pytorch_file(pickle_seed(), {std::string(32, '1')}));
  write_seed("wyoming", "events",
             "{\"type\":\"a\",\"data\":{\"b\":[1]},\"data_length\":7,\"payload_length\":2}\n"
             "{\"c\":2}xy{\"type\":\"describe\"}\n");
  write_seed("form", "fields",
             "multipart/form-data; boundary=\"a:b\"; charset=UTF-8\n"
             "--a:b\r\nContent-Disposition: form-data; name=\"keywords[]\"\r\n\r\nword\r\n"
             "--a:b\r\nContent-Type: audio/wav\r\n"
             "Content-Disposition: form-data; name=file; filename=\"a\\\"b\"\r\n\r\nRIFF\r\n--a\r\n"
             "--a:b--\r\n");
  write_seed("script", "srt",
             "1\n00:00:01,000 --> 00:00:02,000\n<i>One two</i> three\n\n2\n00:00:03,000 --> "
             "00:00:04,000\n[music]\n\n"
             "3\n00:00:05,000 --> 00:00:06,000 X1:2\n{\\an8}It cost $43,000.\n");
  write_seed(
      "script", "vtt",
      "WEBVTT\n\nNOTE a\n\nb\n00:01.000 --> 00:02.000 line:0\n<v A>R&amp;D <00:01.500>now\n");
  write_seed("script", "lrc",
             "[ti:a]\n[00:01.00][00:05.00]La <00:02.00>la\n[00:03.00]東京です。\n");
  write_seed("script", "plain",
             "One, two three four.\nFive six (seven) eight-nine\n\nสวัสดีครับ « a » 10\n");
  write_seed(
      "transcript", "json",
      R"({"text":" a b","language":"en","duration":9,"layout":"lines","segments":[{"start":0,"end":2,)"
      R"("text":" a c d","speaker":"A","channel":1,"avg_logprob":NaN,"word_times":[[" a",0,1],[" b",1,2]]},)"
      R"({"start":3,"end":4,"text":"x 語","confidence":0.5,"cue":{"format":"vtt","markup":"<i>x 語"},)"
      R"("words":[{"word":"x","start":3,"end":4,"probability":1}]}]})");
  write_seed("retry", "seconds", "120\n");
  write_seed("retry", "date", "Wed, 21 Oct 2015 07:28:30 GMT\n");
  write_seed("retry", "limit", "\n\"api\"; r=0; t=7, \"other\";r=9;t=1");
  write_seed("wav", "joined", wav_seed(8000, 8) + wav_seed(8000, 0xFFFFFFFF) + wav_seed(16000, 8));
  const std::vector<NamedTensor> tensors = {{"a", {2, 1}, DType::f32, "12345678"},
                                            {"b", {3}, DType::f16, "123456"},
                                            {"c", {}, DType::bf16, "12"}};
  write_seed("safetensors", "types", safetensors_file(tensors));
  write_seed(
      "onnx", "types",
      onnx_file(
          {{"a", {2, 1}, 1, "12345678"}, {"b", {3}, 10, "123456"}, {"c", {}, 7, "12345678"}}));
  write_seed("ggml", "types", ggml_seed());

  std::vector<std::string> tokens = synthetic_tokens(51865);
  tokens.resize(fuzz::kJsonTokens);
  write_seed("vocabulary", "vocab", vocab_json(tokens));
  write_seed("vocabulary", "tokenizer",
             R"({"added_tokens":[{"id":1,"special":true}],"model":{"dropout":null,"vocab":)" +
                 vocab_json(tokens) + R"(,"merges":[["Ġ","a"]]}})");
  write_seed("tokenizer", "text", " It's  42 abcd,\n\té 世界 ♪🎵 <|en|> ");
  write_seed("parakeet", "files",
             std::string(R"({"model_type":"parakeet_tdt","vocab_size":5,"blank_token_id":4,)"
                         R"("durations":[0,1],"encoder_config":{"hidden_size":1024}})") +
                 '\0' + R"({"feature_extractor":{"n_fft":512,"preemphasis":0.9}})" + '\0' +
                 R"({"model":{"vocab":{"\u2581":0,"a":1,"<0xC3>":2,"<0xA9>":3}}})" + '\0' +
                 " é, aa");
  write_seed("folder", "shards",
             config_json(small_shape()) + '\0' +
                 R"({"alignment_heads":[[1,0],[0,1]],"language":"<|de|>"})" + '\0' +
                 R"({"weight_map":{"x":"shard"}})");
}

}  // namespace
}  // namespace melisma::test

int main() { melisma::test::write_seeds(); }
