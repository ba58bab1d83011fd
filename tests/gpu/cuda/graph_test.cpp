// Backend::record on CUDA, and which calls the fast paths take.
#include <thread>

#include "emulated.h"

namespace melisma {
namespace {

using testing::AnyOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::StartsWith;

/// Like a decoder's step: it feeds on its last result, and uses scratch memory.
struct Step {
  Step(const Device& device, int64_t rows)
      : weights(ops::pack(varied(device, {64, 64}), ops::Precision::f16)),
        memory(ops::make_memory(device, 1, 1, 200, ops::Precision::f16)),
        bias(varied(device, {64}, DType::f32)),
        stream(varied(device, {rows, 64})),
        attended(Tensor::empty(device, stream.shape(), DType::f16)),
        slots(Tensor::from(device, {rows}, std::vector<int32_t>(rows, 0))) {
    const Tensor keys = varied(device, {200, 1, 64});
    ops::store_memory(keys, keys, {}, memory, 0);
  }

  void operator()() const {
    ops::memory_attention(stream.unsqueeze(1), memory, slots, attended.unsqueeze(1));
    ops::linear(attended, weights, stream, {.bias = bias, .residual = stream});
  }

  ops::PackedWeights weights;
  ops::AttentionMemory memory;
  Tensor bias;
  Tensor stream;
  Tensor attended;
  Tensor slots;
};

class Graphs : public testing::Test {
 protected:
  /// Records `step` with something done in the middle of the second call, which is the capture.
  std::function<void()> record(const std::function<void()>& meanwhile = [] {}) {
    return device.backend().record([this, meanwhile, calls = 0]() mutable {
      step();
      if (++calls == 2) meanwhile();
    });
  }

  void expect_result_of(int steps) const {
    const Step eager(device, step.stream.extent(0));
    for (int i = 0; i < steps; ++i) eager();
    EXPECT_EQ(step.stream.to_floats(), eager.stream.to_floats());
  }

  Device device = open_unchecked("cuda");
  Step step{device, 33};
};

TEST_F(Graphs, AfterItsFirstRunAStepOnlyLaunchesAndAlwaysTheSame) {
  step();
  const auto second = journal_of(step);
  EXPECT_THAT(second, Each(AnyOf(StartsWith("launch "), "cublaslt")));
  EXPECT_THAT(second, Contains("launch merge_shares"));
  EXPECT_EQ(journal_of(step), second);
}

TEST_F(Graphs, ReplayEqualsEager) {
  const auto replay = record();
  EXPECT_THAT(journal_of(replay), Contains("cublaslt"));
  EXPECT_THAT(journal_of(replay), ElementsAre("capture", "graph"));
  EXPECT_THAT(journal_of(replay), ElementsAre("graph"));
  expect_result_of(3);
}

TEST_F(Graphs, OutliveTheScratchMemoryBeingRegrown) {
  const auto replay = record();
  replay();
  replay();
  const Step larger(device, 70);
  EXPECT_THAT(journal_of(larger), Contains("allocate"));
  EXPECT_THAT(journal_of(replay), ElementsAre("graph"));
  expect_result_of(3);
}

TEST_F(Graphs, DropAFastPathThatIsSwitchedOff) {
  device = open_with("MELISMA_EMULATOR_FAULT", "cublaslt");
  step = Step(device, 33);
  const auto replay = record();
  replay();
  replay();
  device.backend().enable_fast_path("cublaslt", false);
  const Step eager(device, 33);
  eager();
  eager();
  EXPECT_NE(step.stream.to_floats(), eager.stream.to_floats());

  ops::copy(varied(device, step.stream.shape()), step.stream);
  replay();
  EXPECT_THAT(journal_of(replay), ElementsAre("capture", "graph"));
  expect_result_of(2);
}

TEST_F(Graphs, CanBeSwitchedOffThemselves) {
  const auto replay = record();
  replay();
  replay();
  device.backend().enable_fast_path("graph", false);
  EXPECT_THAT(journal_of(replay), Contains("cublaslt"));
  EXPECT_THAT(journal_of(replay), Contains("cublaslt"));
  expect_result_of(4);
}

TEST_F(Graphs, KeepOutWhatOtherThreadsDoMeanwhile) {
  const std::vector<float> one = {1};
  const Tensor counter = Tensor::from(device, {1}, one);
  std::thread launcher;
  const auto replay = record([&] {
    std::thread([&] { EXPECT_EQ(Tensor::from(device, {1}, one).to_floats(), one); }).join();
    launcher = std::thread([&] { ops::add(counter, counter, counter); });
  });
  replay();
  replay();
  launcher.join();
  EXPECT_THAT(journal_of(replay), ElementsAre("graph"));
  EXPECT_THAT(counter.to_floats(), ElementsAre(2));
  expect_result_of(3);
}

TEST_F(Graphs, ABrokenCaptureCostsNothingButTime) {
  std::optional<Step> elsewhere(std::in_place, open_unchecked("cuda"), 33);
  (*elsewhere)();
  const auto replay = record([&] { elsewhere.reset(); });  // cuBLASLt then waits for the device.
  replay();
  EXPECT_THAT(journal_of(replay), Contains("cublaslt"));
  EXPECT_THAT(journal_of(replay), ElementsAre("capture", "graph"));
  expect_result_of(3);
}

TEST(FastPaths, AProductTakesAsFewLaunchesAsItsEpilogueAllows) {
  const Device device = open_unchecked("cuda");
  const Tensor bias = varied(device, {64}, DType::f32);
  const auto launches = [&](int64_t rows, ops::Precision precision, ops::Activation activation) {
    const ops::PackedWeights weights = ops::pack(varied(device, {64, 64}), precision);
    const Tensor x = varied(device, {rows, 64});
    const Tensor out = varied(device, x.shape());
    const auto linear = [&] { ops::linear(x, weights, out, {bias, activation, out}); };
    linear();
    return journal_of(linear);
  };
  using enum ops::Precision;
  using enum ops::Activation;
  EXPECT_THAT(launches(32, f16, gelu), ElementsAre("launch tensor_linear"));
  EXPECT_THAT(launches(33, f16, none), ElementsAre("launch sum_quads", "cublaslt"));
  EXPECT_THAT(launches(33, f16, gelu), ElementsAre("cublaslt", "launch sum_quads"));
  EXPECT_THAT(launches(16, int8, gelu), ElementsAre("launch narrow_linear"));
  EXPECT_THAT(launches(17, int8, gelu),
              ElementsAre("launch unpack", "cublaslt", "launch sum_quads"));
}

}  // namespace
}  // namespace melisma
