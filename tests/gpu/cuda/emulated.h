#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>

#include "backends/devices.h"
#include "core/backend.h"
#include "emulator/journal.h"

namespace melisma {

/// Opens the emulator with one of its variables set.
inline Device open_with(const char* variable, const char* value) {
  setenv(variable, value, 1);
  Device device = open_unchecked("cuda");
  unsetenv(variable);
  return device;
}

/// Values between -1 and 1 in no simple pattern.
inline Tensor varied(const Device& device, const Shape& shape, DType dtype = DType::f16) {
  std::vector<float> values(shape.count());
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<float>(i * i % 1009));
  Tensor tensor = Tensor::empty(device, shape, dtype);
  ops::copy(Tensor::from(device, shape, values), tensor);
  return tensor;
}

inline std::vector<std::string> journal_of(const std::function<void()>& action) {
  simt::take_journal();
  action();
  return simt::take_journal();
}

}  // namespace melisma
