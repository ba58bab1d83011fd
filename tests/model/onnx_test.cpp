#include "weights/onnx.h"

#include "model/refusal.h"
#include "property.h"
#include "support/onnx_file.h"

namespace melisma::test {
namespace {

std::string raw_floats(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

TEST(Onnx, GivesBackWhatWasWritten) {
  check_property([](const std::vector<float>& values, const std::string& name) {
    RC_PRE(!values.empty());
    const std::string bytes = onnx_file(
        {{name, {1, std::ssize(values)}, 1, raw_floats(values)}, {name + "!", {}, 7, "1"}});
    const StoredTensor tensor = read_onnx(ModelFile("a.onnx", bytes)).at(name);
    std::vector<float> read(values.size());
    tensor.read(read);
    RC_ASSERT(tensor.shape() == (Shape{1, std::ssize(values)}) && read == values);
  });
}

TEST(Onnx, ADamagedFileIsReadOrRefused) {
  const std::string whole =
      onnx_file({{"a", {2, 2}, 1, raw_floats({1, 2, 3, 4})}, {"b", {1}, 10, "12"}});
  check_property([&](uint8_t place, char byte, uint8_t lost) {
    std::string bytes = whole;
    bytes[place % bytes.size()] = byte;
    bytes.resize(bytes.size() - lost % 4);
    try {
      for (const auto& [name, tensor] : read_onnx(ModelFile("a.onnx", bytes)))
        RC_ASSERT(tensor.bytes().size() < bytes.size());
    } catch (const Error& error) {
      RC_ASSERT(std::string(error.what()).starts_with("a.onnx: "));
    }
  });
}

TEST(Onnx, RefusalsNameTheCause) {
  const auto refuses = [](const std::string& bytes, const std::string& cause) {
    expect_refusal([&] { read_onnx(ModelFile("a.onnx", bytes)); }, "a.onnx", cause);
  };
  refuses("<html>Not found</html>", "is no ONNX file");
  refuses(onnx_file({{"a", {1}, 1, "12345678"}}), "the size of its shape");
  refuses(onnx_file({{"a", {1}, 1, "1234"}, {"a", {1}, 1, "1234"}}), "two tensors");
}

}  // namespace
}  // namespace melisma::test
