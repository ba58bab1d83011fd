// Writes what the report needs and a bare machine cannot make: a model in whisper.cpp's q5_1, which
// is a fifth of the published size, and recordings as raw samples.
//
//   gpu_report_data MODEL MODEL_FILE [AUDIO SAMPLES_FILE]...
#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>

#include "core/fail.h"
#include "core/half.h"
#include "melisma/audio.h"
#include "melisma/hub.h"
#include "models/whisper/network.h"
#include "support/model_files.h"

namespace melisma::report {
namespace {

using namespace whisper;

constexpr int32_t kF32Type = 0;
constexpr int32_t kQ51Type = 7;
constexpr int32_t kQ51File = 2009;

/// 32 values at a time: their step and minimum, each one's fifth bit, then the low four bits of
/// values i and i + 16 in a byte.
std::string q5_1(std::span<const float> values) {
  std::string bytes;
  for (; !values.empty(); values = values.subspan(32)) {
    const auto [least, most] = std::ranges::minmax(values.first(32));
    const float step = (most - least) / 31;
    uint32_t high = 0;
    std::array<uint8_t, 16> low{};
    for (uint32_t i = 0; i < 32; ++i) {
      const uint32_t level = step > 0 ? std::lround((values[i] - least) / step) : 0;
      high |= (level >> 4U) << i;
      low[i % 16] |= (level & 15U) << (i / 16 * 4);
    }
    bytes += test::bytes_of(from_float<Half>(step)) + test::bytes_of(from_float<Half>(least)) +
             test::bytes_of(high) + test::bytes_of(low);
  }
  return bytes;
}

/// Appends to a file each tensor that a network asks for.
class Converter final : public Checkpoint {
 public:
  Converter(const Checkpoint& source, std::string& file) : source_(source), file_(file) {
    file = test::ggml_header(source.shape(), kQ51File, source.text_tokens());
  }

  const ModelShape& shape() const override { return source_.shape(); }
  std::vector<std::string> text_tokens() const override { return source_.text_tokens(); }
  Shortcuts harmless_shortcuts() const override { return source_.harmless_shortcuts(); }
  std::vector<AlignmentHead> alignment_heads() const override { return source_.alignment_heads(); }

  Tensor tensor(const std::string& name, const Shape& shape, const Device& device) const override {
    Tensor tensor = source_.tensor(name, shape, device);
    const std::vector<float> values = tensor.to_floats();
    file_ +=
        shape.rank() == 2 && name.ends_with("weight")
            ? test::ggml_tensor(name, shape, kQ51Type, q5_1(values))
            : test::ggml_tensor(name, shape, kF32Type, test::encode_floats(values, DType::f32));
    return tensor;
  }

 private:
  const Checkpoint& source_;
  std::string& file_;
};

void write_model(const std::string& name, const std::string& path) {
  std::string file;
  const Network network(Converter(*Checkpoint::open(fetch_model(name)), file), name,
                        Device::open("cpu"), ops::Precision::f16);
  test::write_file(path, file);
}

void write_samples(const std::string& clip, const std::string& path) {
  std::vector<float> samples(size_t{120} * kSampleRate);  // What the bundle has room for.
  samples.resize(open_audio(clip)->read(samples));
  test::write_file(path, test::encode_floats(samples, DType::f32));
}

}  // namespace
}  // namespace melisma::report

int main(int argc, char** argv) try {
  if (argc < 3 || argc % 2 == 0)
    melisma::fail(melisma::ErrorKind::invalid_argument, "expected pairs of arguments");
  melisma::report::write_model(argv[1], argv[2]);
  for (int i = 3; i < argc; i += 2) melisma::report::write_samples(argv[i], argv[i + 1]);
} catch (const std::exception& error) {
  std::cerr << "gpu_report_data: " << error.what() << '\n';
  return 2;
}
