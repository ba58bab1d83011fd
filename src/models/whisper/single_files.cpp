// Models that are one file: whisper.cpp's `.bin`, and openai/whisper's `.pt`.
#include "models/whisper/stored_model.h"
#include "models/whisper/tokenizer.h"
#include "models/whisper/vocabulary_files.h"
#include "weights/ggml.h"
#include "weights/model_folder.h"
#include "weights/pytorch.h"

namespace melisma::whisper {
namespace {

ModelShape read_ggml_header(FileCursor& cursor) {
  cursor.take(kGgmlMagic.size());
  ModelShape shape;
  shape.vocabulary = cursor.read<int32_t>();
  shape.audio_positions = cursor.read<int32_t>();
  shape.width = cursor.read_within("the encoder's width", 1, 1 << 20);
  const int encoder_heads = cursor.read<int32_t>();
  shape.encoder_layers = cursor.read<int32_t>();
  shape.text_positions = cursor.read<int32_t>();
  cursor.read_within("the decoder's width", shape.width, shape.width);
  const int decoder_heads = cursor.read<int32_t>();
  shape.decoder_layers = cursor.read<int32_t>();
  shape.mels = cursor.read<int32_t>();
  shape.encoder_hidden = shape.decoder_hidden = 4 * shape.width;
  check_shape(cursor.file().name(), shape, encoder_heads, decoder_heads);
  check_ggml_file_type(cursor.file(), cursor.read<int32_t>());
  return shape;
}

/// They are the standard ones, which the engine computes for itself.
void skip_mel_filters(FileCursor& cursor) {
  const int bands = cursor.read_within("the number of mel filters", 0, 1024);
  const int bins = cursor.read_within("the size of a mel filter", 0, 1024);
  cursor.take(sizeof(float) * bands * bins);
}

/// Views of the file. Some converters store special tokens too, which are dropped.
std::vector<std::string_view> read_tokens(FileCursor& cursor, int vocabulary) {
  const int text_tokens = SpecialTokens(vocabulary).end;
  std::vector<std::string_view> tokens(
      cursor.read_within("the number of tokens", text_tokens, vocabulary));
  for (std::string_view& token : tokens) {
    token = cursor.take(cursor.read_within("a token's length", 0, 1024));
  }
  tokens.resize(text_tokens);
  return tokens;
}

/// Dimensions, mel filters, vocabulary, then tensors to the end of the file.
StoredModel read_ggml(const ModelFile& file) {
  const auto loan = file.lend(file.bytes());  // Gives back the pages around each tensor's header.
  FileCursor cursor(file);
  StoredModel model;
  model.shape = read_ggml_header(cursor);
  skip_mel_filters(cursor);
  model.text_tokens = [file, views = read_tokens(cursor, model.shape.vocabulary)] {
    std::vector<std::string> tokens(views.begin(), views.end());
    require_byte_tokens(file.name(), tokens);
    return tokens;
  };
  model.tensors = read_ggml_tensors(cursor);
  return model;
}

ModelShape read_dimensions(const ModelFile& file, const PyTorchContents& contents) {
  const auto number = [&](const std::string& key) {
    const auto found = contents.integers.find("dims/" + key);
    if (found == contents.integers.end()) {
      reject(file.name(),
             "has no dims with {}, as openai/whisper's checkpoints have; of a model "
             "in Hugging Face's layout, name the folder",
             key);
    }
    return small_number(file, found->second, key);
  };
  ModelShape shape = {.mels = number("n_mels"),
                      .width = number("n_audio_state"),
                      .encoder_layers = number("n_audio_layer"),
                      .decoder_layers = number("n_text_layer"),
                      .audio_positions = number("n_audio_ctx"),
                      .text_positions = number("n_text_ctx"),
                      .vocabulary = number("n_vocab")};
  if (number("n_text_state") != shape.width) {
    reject(file.name(), "n_text_state differs from n_audio_state");
  }
  shape.encoder_hidden = shape.decoder_hidden =
      small_number(file, int64_t{4} * shape.width, "the MLP width");
  check_shape(file.name(), shape, number("n_audio_head"), number("n_text_head"));
  return shape;
}

/// A dictionary of `dims` and `model_state_dict`.
StoredModel read_openai_checkpoint(const ModelFile& file) {
  PyTorchContents contents = read_pytorch(file);
  StoredModel model;
  model.shape = read_dimensions(file, contents);
  model.tensors = std::move(contents.tensors);
  model.stored_name = [](const std::string& name) { return "model_state_dict/" + name; };
  model.text_tokens = [name = file.name(), count = SpecialTokens(model.shape.vocabulary).end] {
    const std::filesystem::path tokenizer = tokenizer_beside(name);
    if (std::error_code error; !exists(tokenizer, error)) {
      reject(name, "has no vocabulary, and no {} beside it; fetch_model supplies one",
             tokenizer.filename().string());
    }
    return read_vocabulary(ModelFile(tokenizer), VocabularyFormat::tokenizer_json, count);
  };
  return model;
}

}  // namespace

StoredModel read_single_file(const ModelFile& file) {
  if (file.bytes().starts_with(kGgmlMagic)) return read_ggml(file);
  if (is_pytorch(file)) return read_openai_checkpoint(file);
  if (file.bytes().starts_with("GGUF")) {
    reject(file.name(), "GGUF files are not read; use a whisper.cpp .bin file");
  }
  if (file.name().ends_with(".safetensors") || file.name().ends_with(".json")) {
    reject(file.name(), "only a part of a model; name its folder");
  }
  reject(file.name(),
         "neither a whisper.cpp .bin file, an openai/whisper .pt file nor a model folder");
}

}  // namespace melisma::whisper
