// What the Metal driver asks of Metal, and what it makes of the answers.
#include <gmock/gmock.h>

#include "backends/devices.h"
#include "backends/metal/metal_driver.h"
#include "core/backend.h"
#include "melisma/ops.h"
#include "metal/double/metal.h"

namespace melisma::metal_double {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

class Metal : public testing::Test {
 protected:
  void SetUp() override { machine() = {.allocated_bytes = machine().allocated_bytes}; }
  void TearDown() override { SetUp(); }

  Tensor filled(const Shape& shape, float value, DType dtype = DType::f32) const {
    Tensor tensor = Tensor::empty(device, shape, dtype);
    ops::fill(value, tensor);
    return tensor;
  }

  int64_t uses_of(std::string_view path) const {
    const std::vector<FastPathState> paths = device.backend().fast_paths();
    const auto found = std::ranges::find(paths, path, &FastPathState::name);
    return found != paths.end() ? found->uses : -1;
  }

  Device device = open_unchecked("metal");
};

TEST_F(Metal, ARecordedStepIsOneCommandBufferHoweverLong) {
  const Tensor one = filled({1}, 1);
  const Tensor count = filled({1}, 0);
  const auto step = device.backend().record([&] {
    for (int i = 0; i < 100; ++i) ops::add(count, one, count);
  });
  step();
  device.synchronize();
  EXPECT_GT(machine().commits.size(), 1);  // Work that is not recorded starts early, in parts.
  machine().commits.clear();
  for (int i = 0; i < 3; ++i) step();
  EXPECT_THAT(machine().commits, ElementsAre(100, 100, 100));
  EXPECT_THAT(count.to_floats(), ElementsAre(400));
}

TEST_F(Metal, AFailedCaptureLeavesLaunchesRunning) {
  bool fails = false;
  const auto step = device.backend().record([&] {
    if (fails) throw std::runtime_error("no");
  });
  step();
  fails = true;
  EXPECT_THROW(step(), std::runtime_error);
  EXPECT_THAT(filled({2}, 3).to_floats(), Each(3));
}

TEST_F(Metal, ACopyWaitsOnlyForWorkOnItsOwnBuffer) {
  const Tensor x = filled({2}, 1);
  const Tensor out = Tensor::empty(device, {2});
  ops::copy(x, out);
  const std::vector<float> sevens = {7, 7};
  EXPECT_EQ(Tensor::from(device, {2}, sevens).to_floats(), sevens);
  EXPECT_EQ(machine().waits, 0);
  device.backend().upload(std::as_bytes(std::span(sevens)), x.buffer(), 0);
  EXPECT_THAT(out.to_floats(), Each(1));
}

TEST_F(Metal, MemoryThatOnlyQueuedWorkHoldsIsWaitedFor) {
  machine().working_set_bytes = 1 << 20;
  for (int i = 0; i < 3; ++i) filled({150'000}, 1);
  const Tensor held = filled({150'000}, 1);
  EXPECT_THROW(Tensor::empty(device, {150'000}), OutOfMemory);
}

TEST_F(Metal, ABufferLongerThanAllowedIsOutOfMemory) {
  machine().working_set_bytes = 1 << 20;
  EXPECT_THROW(Tensor::empty(device, {250'000}), OutOfMemory);
}

TEST_F(Metal, EveryLineOfACompilersComplaintIsPassedOn) {
  machine().added_source = "void one() { first_unknown; }\nvoid two() { second_unknown; }\n";
  EXPECT_THAT([&] { filled({1}, 0); },
              ThrowsMessage<Error>(AllOf(HasSubstr("metal: cannot compile the elementwise kernels"),
                                         HasSubstr("gpu/kernels/elementwise.kernel:"),
                                         HasSubstr("first_unknown"), HasSubstr("second_unknown"),
                                         HasSubstr("2 errors generated"))));
}

TEST_F(Metal, AKernelThatCannotHaveAWholeGroupIsRefused) {
  machine().most_threads = 128;
  EXPECT_THAT([&] { filled({1}, 0); }, ThrowsMessage<Error>(HasSubstr("allows it 128")));
}

TEST_F(Metal, AFailedCommandBufferFailsEveryLaterWait) {
  machine().fault = "Caused GPU Hang Error";
  const Tensor x = filled({1}, 0);
  EXPECT_THAT([&] { x.to_floats(); }, ThrowsMessage<Error>(HasSubstr("GPU Hang")));
  machine().fault.clear();
  EXPECT_THAT([&] { device.synchronize(); }, ThrowsMessage<Error>(HasSubstr("GPU Hang")));
}

TEST_F(Metal, FastPathsTakeF16AndLeaveF32) {
  const Tensor x = filled({70, 1, 64}, 0.5F);
  const Tensor out = filled(x.shape(), 0);
  for (const ops::Precision precision : {ops::Precision::f32, ops::Precision::f16}) {
    ops::linear(x.select(1, 0), ops::pack(filled({64, 64}, 2), precision), out.select(1, 0));
    EXPECT_THAT(out.to_floats(), Each(64));
    ops::attention(x, x, x, out, {.precision = precision});
    EXPECT_THAT(out.to_floats(), Each(0.5F));
    const int64_t uses = precision == ops::Precision::f16 ? 1 : 0;
    EXPECT_EQ(uses_of("simdgroup_product"), uses);
    EXPECT_EQ(uses_of("simdgroup_attention"), uses);
  }
}

TEST_F(Metal, AGpuWithoutSimdGroupsIsOfferedNoMatrixKernels) {
  machine().has_simd_groups = false;
  device = open_unchecked("metal");
  EXPECT_EQ(uses_of("simdgroup_product"), -1);
  EXPECT_EQ(uses_of("simdgroup_attention"), -1);
}

TEST_F(Metal, AMachineWithNoGpuHasNoDevice) {
  machine().devices = 0;
  EXPECT_THAT(metal::devices(), IsEmpty());
  EXPECT_THAT([] { Device::open("metal"); }, ThrowsMessage<Error>(HasSubstr("no such device")));
}

}  // namespace
}  // namespace melisma::metal_double
