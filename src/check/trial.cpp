#include "check/trial.h"

#include <fmt/format.h>

namespace melisma::check {
namespace {

constexpr std::byte kNanBytes{0xFF};      // NaN in all three floating types.
constexpr std::byte kGarbageBytes{0x7A};  // 3e35 as f32 and bf16, 53056 as f16.
/// Unlike an input's guards, so that copying one past the end shows.
constexpr std::byte kOutputGuardBytes{0xA5};

}  // namespace

const Operand& Trial::input(Array values, const Format& format) {
  watched_.push_back({Operand(device_, std::move(values), format), std::nullopt});
  return watched_.back().operand;
}

const Operand& Trial::output(const Shape& shape, const Format& format) {
  return input(Array(shape, std::vector<double>()), format);
}

void Trial::expect(const Operand& operand, Expected expected) {
  for (Watched& watched : watched_) {
    if (&watched.operand == &operand) watched.expected.emplace().swap(expected);
  }
}

void Trial::expect_anything(const Operand& operand) {
  expect(operand, Expected(operand.shape.count(), {0, kInfinity}));
}

void Trial::run(const std::function<void()>& issue, const std::function<void()>& inspect) {
  for (const std::byte blank : {kNanBytes, kGarbageBytes}) {
    for (auto& [operand, expected] : watched_) {
      operand.reset(blank, expected ? kOutputGuardBytes : blank);
    }
    issue();
    verify(blank == kNanBytes ? "first" : "second");
    if (inspect) inspect();
  }
}

void Trial::verify(std::string_view pass) {
  int number = 0;
  for (auto& [operand, expected] : watched_) {
    ++number;
    try {
      operand.read_back();
      if (expected) {
        operand.compare(*expected);
      } else {
        operand.compare(exactly(operand.values));
      }
    } catch (const Mismatch& mismatch) {
      throw Mismatch(fmt::format("{} run, {} {} (operand {}): {}", pass,
                                 expected ? "output" : "input", melisma::to_string(operand.shape),
                                 number, mismatch.what()));
    }
  }
}

void require(bool condition, std::string_view complaint) {
  if (!condition) throw Mismatch(std::string(complaint));
}

}  // namespace melisma::check
