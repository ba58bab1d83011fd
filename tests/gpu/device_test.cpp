// What the case table cannot see of a GPU back end. MELISMA_TEST_DEVICE names the device.
#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>
#include <future>
#include <numeric>

#include "backends/devices.h"
#include "core/backend.h"

namespace melisma {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;

constexpr int64_t kHeadSize = 64;

std::string device_name() {
  const char* name = std::getenv("MELISMA_TEST_DEVICE");
  return name != nullptr ? name : "opencl";
}

void expect_error(const std::function<void()>& action, ErrorKind kind, const std::string& part) {
  try {
    action();
    ADD_FAILURE() << "no error";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), kind);
    EXPECT_THAT(error.what(), HasSubstr(part));
  }
}

void expect_device_error(const std::function<void()>& action, const std::string& part) {
  expect_error(action, ErrorKind::device, part);
}

class Gpu : public testing::Test {
 protected:
  Tensor filled(const Shape& shape, float value) const {
    Tensor tensor = Tensor::empty(device, shape);
    ops::fill(value, tensor);
    return tensor;
  }

  const Device device = open_unchecked(device_name());
};

TEST_F(Gpu, IsListedUnderTheNameThatOpensIt) {
  EXPECT_EQ(device.info().name, device_name() + ":0");
  EXPECT_THAT(Device::available(),
              testing::Contains(testing::Field(&DeviceInfo::name, device.info().name)));
  EXPECT_EQ(Device::open(device.info().name).info().description, device.info().description);
  expect_device_error([] { Device::open(device_name() + ":99"); }, ":99: no such device");
}

TEST(DeviceName, OfAnAbsentGpuIsADeviceErrorWithOrWithoutItsDriver) {
  expect_device_error([] { Device::open("cuda:99"); }, "cuda");
  expect_device_error([] { Device::open("opencl:99"); }, "opencl");
}

TEST(DeviceName, ThatIsMalformedIsAWrongCall) {
  for (const char* name :
       {"", "gpu", "cpu:0", "cuda:", "cuda:-1", "opencl:1x", "cuda:9999999999"}) {
    expect_error([&] { Device::open(name); }, ErrorKind::invalid_argument, "unknown device");
  }
}

TEST_F(Gpu, AttendsToMoreSequencesThanOneLaunchTakes) {
  const std::vector<int64_t> lengths(50, 1);  // A token that is alone gets its own value.
  std::vector<float> values(lengths.size() * kHeadSize);
  std::iota(values.begin(), values.end(), 1.0F);
  const Tensor v = Tensor::from(device, {50, 1, kHeadSize}, values);
  const Tensor zeros = filled(v.shape(), 0);
  const Tensor out = filled(v.shape(), 0);
  ops::attention(zeros, zeros, v, out, {.lengths = lengths});
  EXPECT_EQ(out.to_floats(), values);
}

TEST_F(Gpu, FiltersALargerMelBatchThanOneLaunchTakes) {
  std::vector<Tensor> xs;
  std::vector<Tensor> outs;
  for (int frames = 1; frames <= 19; ++frames) {
    xs.push_back(filled({17, frames}, frames));
    outs.push_back(filled({4, frames}, -1));
  }
  ops::mel_filter_bank(xs, outs, {.nfilter = 4});
  for (size_t i = 0; i < xs.size(); ++i) {
    const Tensor alone = filled(outs[i].shape(), -2);
    ops::mel_filter_bank(xs[i], alone, {.nfilter = 4});
    EXPECT_EQ(outs[i].to_floats(), alone.to_floats());
  }
}

/// Of a large batch, whose keys are not split, only the first row has a slot that is not empty.
TEST_F(Gpu, AttendsToAMemoryAlikeInAnyBatch) {
  constexpr int64_t kRows = 32;
  const Shape key_shape = {270, 32, kHeadSize};
  std::vector<float> values(key_shape.count());
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<float>(i * i % 1009));
  const Tensor keys = Tensor::from(device, key_shape, values);
  const auto memory = ops::make_memory(device, kRows, 32, 270, ops::Precision::f16);
  ops::store_memory(keys, keys, {}, memory, 0);
  std::vector<int32_t> slots(kRows, 1);
  slots[0] = 0;
  const auto first_row_of = [&](int64_t rows) {
    const Tensor q = keys.slice(0, 0, rows);
    const Tensor out = filled(q.shape(), 0);
    ops::memory_attention(q, memory, Tensor::from(device, {kRows}, slots).slice(0, 0, rows), out);
    return out.select(0, 0).to_floats();
  };
  // Weights are rounded to f16 on tensor cores.
  EXPECT_THAT(first_row_of(kRows), testing::Pointwise(FloatNear(1e-3F), first_row_of(1)));
}

TEST_F(Gpu, ProbesItsReadingButNotItsArithmetic) {
  EXPECT_EQ(device.backend().probe(Probe::reading, filled({5, 1000}, 1)), 20'000);
  EXPECT_EQ(device.backend().probe(Probe::int8_products, {}), 0);
  device.synchronize();
}

TEST_F(Gpu, RunningOutOfMemoryIsAnErrorAndLeavesTheDeviceUsable) {
  expect_device_error([&] { Tensor::empty(device, {int64_t{1} << 42}); }, "out of memory");
  EXPECT_THAT(filled({2}, 3).to_floats(), ElementsAre(3, 3));
}

TEST_F(Gpu, TensorsMayGoWhileWorkOnThemIsQueued) {
  const Tensor out = Tensor::empty(device, {5000});
  ops::add(filled({5000}, 1), filled({5000}, 2), out);
  EXPECT_THAT(out.to_floats(), Each(3));
}

TEST_F(Gpu, RefusesATensorOfAnotherDevice) {
  const Tensor foreign = Tensor::empty(open_unchecked(device_name()), {2});
  EXPECT_THROW(ops::copy(foreign, filled({2}, 0)), Error);
}

/// to_decibels passes its maximum from one launch to the next in memory that all callers share.
TEST_F(Gpu, ThreadsShareADevice) {
  std::vector<std::future<void>> threads;
  for (const float peak : {1e1F, 1e2F, 1e3F, 1e4F}) {
    threads.push_back(std::async(std::launch::async, [this, peak] {
      const Tensor x = Tensor::from(device, {2}, std::vector<float>{1, peak});
      const Tensor out = Tensor::empty(device, {100, 2});
      for (int row = 0; row < out.extent(0); ++row) ops::to_decibels(x, out.select(0, row));
      EXPECT_THAT(out.select(1, 0).to_floats(), Each(FloatNear(-10 * std::log10(peak), 1e-4F)));
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

}  // namespace
}  // namespace melisma
