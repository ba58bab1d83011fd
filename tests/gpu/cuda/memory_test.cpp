// CUDA's memory, its copies and its shutdown.
#include <numeric>

#include "emulated.h"

namespace melisma {
namespace {

using testing::ElementsAre;

TEST(CudaMemory, AllocatingUploadingAndFreeingWaitForNothing) {
  const Device device = open_unchecked("cuda");
  EXPECT_THAT(journal_of([&] {
                Tensor::from(device, {2}, std::vector<float>{1, 2});
              }),
              ElementsAre("allocate", "upload", "free"));
}

TEST(CudaMemory, ABiasOfTheResultsTypeIsNotCopied) {
  const Device device = open_unchecked("cuda");
  const Tensor x = varied(device, {40, 64});
  const Tensor out = varied(device, x.shape());
  const Tensor bias = varied(device, {64});
  const ops::PackedWeights weights = ops::pack(varied(device, {64, 64}), ops::Precision::f16);
  ops::linear(x, weights, out, {.bias = bias});
  EXPECT_THAT(journal_of([&] { ops::linear(x, weights, out, {.bias = bias}); }),
              testing::SizeIs(1));
}

TEST(CudaMemory, WithNoPoolsFreeingWaits) {
  const Device device = open_with("MELISMA_EMULATOR_POOLS", "0");
  EXPECT_THAT(journal_of([&] { Tensor::empty(device, {2}); }),
              ElementsAre("allocate", "wait", "free"));
}

TEST(CudaMemory, ACopyMayBeLargerThanAllThePinnedBuffers) {
  const Device device = open_unchecked("cuda");
  std::vector<float> values(17'300'001);
  std::iota(values.begin(), values.end(), 0.0F);
  EXPECT_TRUE(Tensor::from(device, {std::ssize(values)}, values).to_floats() == values);
}

TEST(CudaMemory, TheBatchFollowsWhatIsFreeAndRunningOutCanBeSurvived) {
  const Device device = open_with("MELISMA_EMULATOR_MEMORY", "1000000");
  const int64_t budget = device.backend().traits().batch_bytes;
  Tensor most = Tensor::empty(device, {600'000}, DType::i8);
  EXPECT_LT(device.backend().traits().batch_bytes, budget / 2);
  EXPECT_THROW(Tensor::empty(device, most.shape(), DType::i8), OutOfMemory);
  most = {};
  EXPECT_NO_THROW(Tensor::empty(device, {600'000}, DType::i8));
}

TEST(CudaMemory, OfAnotherLibraryMayBeUnalignedAndIsHeldUntilTheWorkIsDone) {
  const Device device = open_unchecked("cuda");
  const Tensor owner = Tensor::from(device, {5}, std::vector<float>{1, 2, 3, 4, 5});
  std::vector<std::string> before_release;
  {
    const std::shared_ptr<void> second(static_cast<float*>(owner.buffer().address()) + 1,
                                       [&](void*) { before_release = simt::take_journal(); });
    const Tensor view =
        Tensor::over(device.backend().adopt(device, second, 16), {4}, {1}, DType::f32);
    simt::take_journal();
    ops::add(view, view, view);
  }
  EXPECT_THAT(before_release, ElementsAre("launch sum", "wait"));
  EXPECT_THAT(owner.to_floats(), ElementsAre(1, 4, 6, 8, 10));
}

TEST(CudaShutdown, MayComeAfterTheDriversOwn) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto program = [] {
    // Made before the driver starts, so destroyed after it has shut down.
    static Tensor out;
    static std::function<void()> replay;
    const Device device = open_unchecked("cuda");
    const Tensor x = varied(device, {40, 64});
    out = varied(device, x.shape());
    replay = device.backend().record(
        [x, weights = ops::pack(varied(device, {64, 64}), ops::Precision::f16)] {
          ops::linear(x, weights, out);
        });
    replay();
    replay();
  };
  EXPECT_EXIT((program(), std::exit(0)), testing::ExitedWithCode(0), "^$");
}

}  // namespace
}  // namespace melisma
