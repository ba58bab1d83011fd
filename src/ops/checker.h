#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "core/backend.h"

namespace melisma::ops {

/// Matches any extent in a Shape given to Checker::Argument::shape.
inline constexpr int64_t kAny = -1;

/// Validates the arguments of one operator call, then dispatches it. It allocates only to complain.
class Checker {
 public:
  /// One argument. Each method throws unless the tensor is as it says.
  class Argument {
   public:
    const Argument& floating() const;
    const Argument& type(DType dtype) const;
    const Argument& shape(const Shape& shape) const;
    const Argument& min_rank(int rank) const;
    const Argument& contiguous() const;
    const Argument& contiguous_rows() const;
    /// For an output: its memory is apart from the input's.
    const Argument& apart_from(const Tensor& input) const;
    /// For an output: it is the very view that the input is, or else apart from it.
    const Argument& in_place_or_apart_from(const Tensor& input) const;
    [[noreturn]] void reject(std::string_view expected) const;

   private:
    friend class Checker;
    Argument(std::string_view op, std::string_view name, const Tensor& tensor)
        : op_(op), name_(name), tensor_(tensor) {}

    std::string_view op_;
    std::string_view name_;
    const Tensor& tensor_;
  };

  explicit Checker(std::string_view op) : op_(op) {}

  /// Requires a tensor, on the same device as the arguments before it.
  Argument operator()(std::string_view name, const Tensor& tensor);

  /// Throws "op: expected <expected>, got <got>" unless the condition holds.
  template <class Got>
  void that(bool condition, std::string_view expected, const Got& got) const {
    if (!condition) reject(expected, fmt::format("{}", got));
  }
  [[noreturn]] void reject(std::string_view expected, std::string_view got) const;

  /// Hands the call to the arguments' device, unless `out` has no elements.
  void run(const Tensor& out, const calls::Call& call) const {
    if (out.count() > 0) device_->backend().run(call);
  }

 private:
  std::string_view op_;
  const Device* device_ = nullptr;
};

}  // namespace melisma::ops
