#include "fuzz/fuzz.h"
#include "models/whisper/stored_model.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace melisma;
  using namespace whisper;
  std::vector<uint8_t> bytes(data, data + size);
  if (size >= fuzz::kGgmlTokensOffset) {  // Empty tokens: a length of 0 each.
    bytes.insert(bytes.begin() + fuzz::kGgmlTokensOffset, 4 * size_t{fuzz::kGgmlOmittedTokens}, 0);
  }
  const ModelFile file("input", fuzz::as_text(bytes.data(), bytes.size()));
  fuzz::may_refuse(ErrorKind::model, [&] { fuzz::read_all(read_single_file(file).tensors); });
  return 0;
}
