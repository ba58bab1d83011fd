// An input is a whole archive, or else the pickle of one whose storages are given here.
#include "weights/pytorch.h"

#include "fuzz/fuzz.h"
#include "support/pytorch_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace melisma;
  std::string bytes(fuzz::as_text(data, size));
  if (!bytes.starts_with("PK")) bytes = test::pytorch_file(bytes, {std::string(96, '1'), "12", ""});
  const std::vector<char> exact(bytes.begin(), bytes.end());  // With no spare byte at its end.
  const ModelFile file("input", {exact.data(), exact.size()});
  fuzz::may_refuse(ErrorKind::model, [&] { fuzz::read_all(read_pytorch(file).tensors); });
  return 0;
}
