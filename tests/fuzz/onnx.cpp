#include "weights/onnx.h"

#include "fuzz/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace melisma;
  const ModelFile file("input", fuzz::as_text(data, size));
  fuzz::may_refuse(ErrorKind::model, [&] { fuzz::read_all(read_onnx(file)); });
  return 0;
}
