// The case table is only worth what it catches. Each test gives it a CPU with one fault.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <sstream>

#include "backends/cpu/context.h"
#include "check/check.h"
#include "check/intercepted_cpu.h"

namespace melisma::check {
namespace {

using cpu::data;
using testing::HasSubstr;

struct Outcome {
  CheckSummary summary;
  std::string report;
};

/// Runs the cases that match `filter`, with `fault` in the place of one kind of call.
template <class Call>
Outcome check_with(const std::string& filter, void (*fault)(const Call&, Backend&)) {
  const auto handler = [&](const calls::Call& call, Backend& cpu) {
    std::holds_alternative<Call>(call) ? fault(std::get<Call>(call), cpu) : cpu.run(call);
  };
  const Device device(std::make_shared<InterceptedCpu>(DeviceInfo{}, true, handler));
  std::ostringstream report;
  CheckSummary summary = check_device(device, {filter}, report);
  return {summary, report.str()};
}

/// Every case that matches must fail.
template <class Call>
void expect_caught(const std::string& filter, const std::string& complaint,
                   void (*fault)(const Call&, Backend&)) {
  const Outcome outcome = check_with(filter, fault);
  EXPECT_EQ(outcome.summary.passed, 0) << outcome.report;
  EXPECT_FALSE(outcome.summary.ok());
  EXPECT_THAT(outcome.report, HasSubstr(complaint));
}

TEST(PlantedFault, NoneIsNoFailure) {
  const Outcome outcome =
      check_with<calls::Unary>("tanh: [17]", [](const auto& call, Backend& cpu) { cpu.run(call); });
  EXPECT_TRUE(outcome.summary.ok()) << outcome.report;
}

TEST(PlantedFault, SkippedCell) {
  expect_caught<calls::Unary>(
      "tanh: [17]", "1 of 17 are wrong; at [16]", [](const auto& call, Backend& cpu) {
        cpu.run(calls::Unary{call.function, call.x.slice(0, 0, 16), call.out.slice(0, 0, 16)});
      });
}

TEST(PlantedFault, CopyOfOneElementTooMany) {
  expect_caught<calls::Copy>("copy: [17]", "outside the tensor, 17 elements",
                             [](const auto& call, Backend& cpu) {
                               cpu.run(call);
                               data<float>(call.out)[17] = data<float>(call.x)[17];
                             });
}

TEST(PlantedFault, WriteIntoTheGapOfAView) {
  expect_caught<calls::Fill>("f32 strided with", "outside the tensor, 1 elements",
                             [](const auto& call, Backend& cpu) {
                               cpu.run(call);
                               data<float>(call.out)[1] = call.value;
                             });
}

TEST(PlantedFault, ReadPastTheInputWithAWeightOfZero) {
  expect_caught<calls::Unary>("tanh: [17]", "nan", [](const auto& call, Backend& cpu) {
    cpu.run(call);
    data<float>(call.out)[16] += 0 * data<float>(call.x)[17];
  });
}

TEST(PlantedFault, ChangedInput) {
  expect_caught<calls::Unary>("tanh: [17]", "input [17]", [](const auto& call, Backend& cpu) {
    cpu.run(call);
    data<float>(call.x)[3] = 0;
  });
}

TEST(PlantedFault, StaleOutputWhereNanIsIgnored) {
  expect_caught<calls::Unary>("tanh: [17]", "second run", [](const auto& call, Backend& cpu) {
    const float stale = *data<float>(call.out);
    cpu.run(call);
    *data<float>(call.out) = std::fmax(stale, *data<float>(call.out));
  });
}

TEST(PlantedFault, TanhFormOfGelu) {
  expect_caught<calls::Unary>("gelu: [1025]", "are wrong", [](const auto& call, Backend&) {
    for (int64_t i = 0; i < call.x.count(); ++i) {
      const float x = data<float>(call.x)[i];
      data<float>(call.out)[i] = x * (1 + std::tanh(0.7978846F * (x + 0.044715F * x * x * x))) / 2;
    }
  });
}

// The bounds of int8 are statistical and wide. One lost term among many must still exceed them.

TEST(PlantedFault, DroppedTermOfAnInt8Product) {
  expect_caught<calls::Linear>("linear: int8 [5, 384]", "are wrong",
                               [](const auto& call, Backend& cpu) {
                                 const Tensor x = Tensor::empty(call.x.device(), call.x.shape());
                                 ops::copy(call.x, x);
                                 ops::fill(0, x.select(1, x.extent(1) - 1));
                                 cpu.run(calls::Linear{x, call.weights, call.out, call.epilogue});
                               });
}

TEST(PlantedFault, DroppedKeyOfInt8Attention) {
  expect_caught<calls::StoreMemory>(
      "memory_attention: int8 8 rows, 6 heads, keys [301, 1500]", "are wrong",
      [](const auto& call, Backend& cpu) {
        if (call.k.extent(0) != 1500) return cpu.run(call);
        const int64_t keys = 1499;
        cpu.run(calls::StoreMemory{call.k.slice(0, 0, keys), call.v.slice(0, 0, keys), Tensor(),
                                   call.memory, call.slot});
      });
}

TEST(PlantedFault, ErrorOfTheDevice) {
  expect_caught<calls::Softmax>("softmax: [3, 8]", "cannot launch", [](const auto&, Backend&) {
    throw Error(ErrorKind::device, "cannot launch");
  });
}

}  // namespace
}  // namespace melisma::check
