// whisper.cpp's `.bin`: dimensions, mel filters, vocabulary, then tensors to the end of the file.
// Little-endian, with no padding anywhere.
#include <algorithm>
#include <array>

#include "models/whisper/stored_model.h"
#include "models/whisper/tokenizer.h"
#include "models/whisper/vocabulary_files.h"

namespace melisma::whisper {
namespace {

constexpr std::string_view kMagic = "lmgg";
constexpr std::string_view kTypesRead = "f32, f16, q8_0, q5_1, q5_0, q4_1 or q4_0";

class Cursor {
 public:
  explicit Cursor(const ModelFile& file) : file_(file) {}

  const ModelFile& file() const { return file_; }
  size_t offset() const { return offset_; }
  bool at_end() const { return offset_ == file_.bytes().size(); }

  std::string_view take(uint64_t size) {
    if (size > file_.bytes().size() - offset_) {
      reject(file_.name(), "truncated: it ends within the {} bytes from byte {}", size, offset_);
    }
    offset_ += size;
    return file_.bytes().substr(offset_ - size, size);
  }

  int32_t number() { return read_unaligned<int32_t>(take(sizeof(int32_t)).data()); }

  int32_t number(std::string_view label, int32_t least, int32_t most) {
    const int32_t value = number();
    if (value < least || value > most) {
      reject(file_.name(), "damaged at byte {}: {} is {}, not {} to {}", offset_ - sizeof(value),
             label, value, least, most);
    }
    return value;
  }

 private:
  const ModelFile& file_;
  size_t offset_ = 0;
};

/// Headers and tensors number their types differently, but for these.
void refuse_k_quants(const ModelFile& file, int32_t type) {
  constexpr int32_t kQ2K = 10;
  constexpr int32_t kQ6K = 14;
  if (type >= kQ2K && type <= kQ6K) {
    reject(file.name(), "the K-quant type q{}_K is not read; use {}", type - kQ2K + 2, kTypesRead);
  }
}

/// The header's type is 1000 times the version of the block layouts, plus a code.
void check_file_type(const ModelFile& file, int32_t type) {
  const int32_t code = type % 1000;
  refuse_k_quants(file, code);
  const bool is_quantized = code != 0 && code != 1;
  if (is_quantized && type / 1000 != 2) {
    reject(file.name(), "quantised in version {} of the format, not 2; quantise it again",
           type / 1000);
  }
}

ModelShape read_header(Cursor& cursor) {
  cursor.take(kMagic.size());
  ModelShape shape;
  shape.vocabulary = cursor.number();
  shape.audio_positions = cursor.number();
  shape.width = cursor.number("the encoder's width", 1, 1 << 20);
  const int encoder_heads = cursor.number();
  shape.encoder_layers = cursor.number();
  shape.text_positions = cursor.number();
  cursor.number("the decoder's width", shape.width, shape.width);
  const int decoder_heads = cursor.number();
  shape.decoder_layers = cursor.number();
  shape.mels = cursor.number();
  shape.encoder_hidden = shape.decoder_hidden = 4 * shape.width;
  check_shape(cursor.file().name(), shape, encoder_heads, decoder_heads);
  check_file_type(cursor.file(), cursor.number());
  return shape;
}

/// They are the standard ones, which the engine computes for itself.
void skip_mel_filters(Cursor& cursor) {
  const int bands = cursor.number("the number of mel filters", 0, 1024);
  const int bins = cursor.number("the size of a mel filter", 0, 1024);
  cursor.take(sizeof(float) * bands * bins);
}

/// Views of the file. Some converters store special tokens too, which are dropped.
std::vector<std::string_view> read_tokens(Cursor& cursor, int vocabulary) {
  const int text_tokens = SpecialTokens(vocabulary).end;
  std::vector<std::string_view> tokens(
      cursor.number("the number of tokens", text_tokens, vocabulary));
  for (std::string_view& token : tokens) {
    token = cursor.take(cursor.number("a token's length", 0, 1024));
  }
  tokens.resize(text_tokens);
  return tokens;
}

Encoding encoding_of(const ModelFile& file, const std::string& name, int32_t type) {
  constexpr std::array<std::pair<int32_t, Encoding>, 7> kTypes = {{{0, Encoding::f32},
                                                                   {1, Encoding::f16},
                                                                   {2, Encoding::q4_0},
                                                                   {3, Encoding::q4_1},
                                                                   {6, Encoding::q5_0},
                                                                   {7, Encoding::q5_1},
                                                                   {8, Encoding::q8_0}}};
  for (const auto& [code, encoding] : kTypes) {
    if (code == type) return encoding;
  }
  refuse_k_quants(file, type);
  reject(file.name(), "tensor {} has type {}, which is not {}", quote(name), type, kTypesRead);
}

StoredTensors read_tensors(Cursor& cursor) {
  constexpr size_t kMaxTensors = 4096;  // large has 1259.
  StoredTensors tensors;
  while (!cursor.at_end()) {
    const int rank = cursor.number("a tensor's rank", 1, 4);
    const int name_length = cursor.number("the length of a tensor's name", 1, 256);
    const int32_t type = cursor.number();
    std::vector<int64_t> extents(rank);  // The file has the innermost first.
    std::generate(extents.rbegin(), extents.rend(), [&] { return cursor.number(); });
    const std::string name(cursor.take(name_length));
    StoredTensor tensor(cursor.file(), name, encoding_of(cursor.file(), name, type), Shape(extents),
                        cursor.offset());
    cursor.take(tensor.bytes().size());
    if (!tensors.emplace(name, std::move(tensor)).second) {
      reject(cursor.file().name(), "tensor {} is given twice", quote(name));
    }
    if (tensors.size() > kMaxTensors) {
      reject(cursor.file().name(), "more than {} tensors", kMaxTensors);
    }
  }
  return tensors;
}

}  // namespace

bool is_ggml(const ModelFile& file) { return file.bytes().starts_with(kMagic); }

StoredModel read_ggml(const ModelFile& file) {
  const auto loan = file.lend(file.bytes());  // Gives back the pages around each tensor's header.
  Cursor cursor(file);
  StoredModel model;
  model.shape = read_header(cursor);
  skip_mel_filters(cursor);
  model.text_tokens = [file, views = read_tokens(cursor, model.shape.vocabulary)] {
    std::vector<std::string> tokens(views.begin(), views.end());
    require_byte_tokens(file.name(), tokens);
    return tokens;
  };
  model.tensors = read_tensors(cursor);
  return model;
}

}  // namespace melisma::whisper
