// Agreement with librosa, SciPy and NumPy, as recorded by tests/fixtures/make_operator_fixtures.py.
#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <map>
#include <sstream>

#include "backends/devices.h"
#include "check/trial.h"
#include "melisma/ops.h"

namespace melisma::check {
namespace {

class Record {
 public:
  explicit Record(std::istream& file) {
    for (std::string line; std::getline(file, line) && !line.empty();) {
      std::istringstream words(line);
      std::string key;
      words >> key;
      for (double number = 0; words >> number;) numbers_[key].push_back(number);
    }
  }

  bool empty() const { return numbers_.empty(); }
  bool has(const std::string& key) const { return numbers_.contains(key); }
  int integer(const std::string& key, int index = 0) const {
    return static_cast<int>(numbers_.at(key).at(index));
  }
  float real(const std::string& key) const { return static_cast<float>(numbers_.at(key).at(0)); }
  Array array(const std::string& key) const {
    Shape shape;
    for (const double extent : numbers_.at(key + "_shape")) shape.push_back(std::lround(extent));
    return {shape, numbers_.at(key)};
  }
  ops::ConvAxis axis(int index) const {
    return {integer("stride", index), integer("padding", index), integer("dilation", index)};
  }

 private:
  std::map<std::string, std::vector<double>> numbers_;
};

/// A result may be off by `relative` times its own size plus `of_largest` times the largest one's.
struct Tolerance {
  double relative = 0;
  double of_largest = 0;
};

using Inputs = std::map<std::string, Tensor>;
using Operator = std::function<void(const Record&, const Inputs&, const Tensor& out)>;

void compare(const Device& device, const Record& record, Tolerance tolerance, const Operator& op) {
  Trial trial(device, "");
  const Array recorded = record.array("out");
  const double floor = tolerance.of_largest * largest_magnitude(recorded.values);
  Expected expected;
  for (const double value : recorded.values) {
    expected.push_back({value, tolerance.relative * std::abs(value) + floor});
  }
  const Operand& out = trial.output(recorded.shape);
  trial.expect(out, expected);
  Inputs inputs;
  for (const std::string key : {"x", "a", "b", "weights", "window"}) {
    if (record.has(key)) inputs[key] = trial.input(record.array(key)).tensor;
  }
  trial.run([&] { op(record, inputs, out.tensor); });
}

void expect_agreement(const std::string& name, Tolerance tolerance, const Operator& op) {
  for (const DeviceInfo& info : Device::available()) {
    const Device device = open_unchecked(info.name);  // Which compiles only the kernels it needs.
    std::ifstream file(MELISMA_SOURCE_DIR "/tests/fixtures/operators/" + name + ".txt");
    int records = 0;
    for (Record record(file); !record.empty(); record = Record(file)) {
      SCOPED_TRACE(info.name + ", record " + std::to_string(++records));
      EXPECT_NO_THROW(compare(device, record, tolerance, op));
    }
    EXPECT_EQ(records, 12);
  }
}

TEST(AgreesWithLibrosa, MelFilterBank) {
  expect_agreement("mel_filter_bank", {1e-6, 1e-9},
                   [](const Record& r, const Inputs& in, const Tensor& out) {
                     ops::mel_filter_bank(
                         in.at("x"), out,
                         {r.integer("nfilter"), r.real("sample_rate"), r.real("freq_low"),
                          r.real("freq_high"), r.integer("normalize") != 0,
                          r.integer("htk") != 0 ? ops::MelFormula::htk : ops::MelFormula::slaney,
                          r.integer("axis")});
                   });
}

TEST(AgreesWithLibrosa, Spectrogram) {
  expect_agreement(
      "spectrogram", {0, 1e-6}, [](const Record& r, const Inputs& in, const Tensor& out) {
        ops::spectrogram(
            in.at("x"), out,
            {r.integer("window_shape"), r.integer("step"), r.integer("nfft"), in.at("window"),
             r.integer("power"), r.integer("center") != 0, r.integer("reflect") != 0});
      });
}

TEST(AgreesWithLibrosa, ToDecibels) {
  expect_agreement("to_decibels", {0, 1e-6},
                   [](const Record& r, const Inputs& in, const Tensor& out) {
                     ops::DecibelOptions options = {.top_db = r.real("top_db")};
                     if (r.real("reference") > 0) options.reference = r.real("reference");
                     ops::to_decibels(in.at("x"), out, options);
                   });
}

// The recorded inputs are multiples of 1/8, so medians, sums and convolutions are exact in f32.

TEST(AgreesWithScipy, MedianFilter) {
  expect_agreement("median_filter", {}, [](const Record& r, const Inputs& in, const Tensor& out) {
    ops::median_filter(in.at("x"), r.integer("width"), out);
  });
}

TEST(AgreesWithScipy, Conv1d) {
  expect_agreement("conv1d", {}, [](const Record& r, const Inputs& in, const Tensor& out) {
    ops::conv1d(in.at("x"), in.at("weights"), out, r.axis(0));
  });
}

TEST(AgreesWithScipy, Conv2d) {
  expect_agreement("conv2d", {}, [](const Record& r, const Inputs& in, const Tensor& out) {
    ops::conv2d(in.at("x"), in.at("weights"), out, r.axis(0), r.axis(1));
  });
}

TEST(AgreesWithNumpy, Add) {
  expect_agreement("add", {}, [](const Record&, const Inputs& in, const Tensor& out) {
    ops::add(in.at("a"), in.at("b"), out);
  });
}

TEST(AgreesWithNumpy, Tanh) {
  expect_agreement("tanh", {1e-6}, [](const Record&, const Inputs& in, const Tensor& out) {
    ops::tanh(in.at("x"), out);
  });
}

}  // namespace
}  // namespace melisma::check
