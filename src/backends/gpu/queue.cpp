#include "backends/gpu/queue.h"

#include <bit>

namespace melisma::gpu {
namespace {

constexpr size_t kTablesKept = 16;

}  // namespace

const std::shared_ptr<Memory>& Queue::take_scratch(size_t size) {
  if (scratch_taken_ == scratch_.size()) scratch_.emplace_back();
  Scratch& scratch = scratch_[scratch_taken_++];
  if (!scratch.memory || size > scratch.size) {
    // By doubling, all the outgrown memory that graphs still hold stays below what is in use.
    size = std::bit_ceil(size);
    scratch = {};  // First, so that the old memory can be part of the new.
    scratch = {size, driver_.allocate(size)};
  }
  return hand_out(scratch.memory);
}

Tensor Queue::scratch(const Device& device, const Shape& shape, DType dtype) {
  const size_t size = shape.count() * size_of(dtype);
  return Tensor::over(std::make_shared<GpuBuffer>(device, size, take_scratch(size)),
                      {shape.count()}, {1}, dtype)
      .reshape(shape);
}

Memory& Queue::table(std::vector<int32_t> words) {
  const auto found = std::ranges::find(tables_, words, &Table::words);
  if (found != tables_.end()) {
    tables_.splice(tables_.begin(), tables_, found);
  } else {
    const auto bytes = std::as_bytes(std::span(words));
    std::unique_ptr<Memory> memory = driver_.allocate(bytes.size());
    driver_.write(bytes, *memory, 0);
    tables_.push_front({std::move(words), std::move(memory)});
    if (tables_.size() > kTablesKept) tables_.pop_back();
  }
  return *hand_out(tables_.front().memory);
}

Holdings Queue::used_by(const std::function<void()>& work) {
  const auto used = std::make_shared<Holdings>();
  watcher_ = used;
  work();
  return std::move(*used);
}

const std::shared_ptr<Memory>& Queue::hand_out(const std::shared_ptr<Memory>& memory) {
  if (const auto used = watcher_.lock()) used->insert(memory);
  return memory;
}

void Queue::enqueue(KernelName kernel, int64_t groups, std::span<const Binding> bindings,
                    std::span<const std::byte> params) {
  if (groups == 0) return;
  std::array<Memory*, kMaxBindings> buffers{};
  std::ranges::transform(bindings, buffers.begin(), [&](Binding binding) {
    return binding.memory != nullptr ? binding.memory : placeholder_.get();
  });
  driver_.launch({kernel, narrow(groups), std::span(buffers).first(bindings.size()), params});
}

}  // namespace melisma::gpu
