#include "backends/metal/command_stream.h"

#include <algorithm>
#include <array>

namespace melisma::metal {
namespace {

/// A few layers of the encoder: the GPU starts while the host is still encoding, and no command
/// buffer keeps the display waiting for long.
constexpr int kMostHeldBack = 32;

}  // namespace

CommandStream::CommandStream(MTL::Device& device)
    : device_(device), queue_(NS::TransferPtr(device.newCommandQueue())) {
  if (!queue_) fail_to("create a command queue", message_of(nullptr));
}

CommandStream::~CommandStream() {
  commit();  // An encoder must be ended before it is released.
  for (const NS::SharedPtr<MTL::CommandBuffer>& commands : running_) commands->waitUntilCompleted();
}

void CommandStream::add(const Dispatch& dispatch) {
  const Lock lock(mutex_);
  encode(dispatch);
  if (encoded_ >= kMostHeldBack) commit();
}

void CommandStream::submit(std::span<const Dispatch> dispatches) {
  const Lock lock(mutex_);
  for (const Dispatch& dispatch : dispatches) encode(dispatch);
  commit();
}

void CommandStream::wait_for(const SharedMemory& memory) {
  Lock lock(mutex_);
  wait_until(memory.last_use, lock);
}

void CommandStream::wait_for_all() {
  Lock lock(mutex_);
  commit();
  wait_until(committed(), lock);
}

void CommandStream::encode(const Dispatch& dispatch) {
  if (!encoder_) {
    open_ = NS::RetainPtr(queue_->commandBuffer());
    if (open_) encoder_ = NS::RetainPtr(open_->computeCommandEncoder());
    if (!encoder_) fail_to("create a command buffer", message_of(nullptr));
  }
  encoder_->setComputePipelineState(dispatch.pipeline);
  const std::vector<SharedMemory*>& buffers = dispatch.buffers;
  std::array<uint8_t, 32> holders{};  // As the prelude has it.
  for (size_t index = 0; index < buffers.size(); ++index) {
    const auto last = std::find(buffers.rbegin(), buffers.rend(), buffers[index]);
    holders.at(index) = static_cast<uint8_t>(buffers.rend() - last - 1);
    MTL::Buffer* buffer =
        holders.at(index) == index ? buffers[index]->buffer.get() : &stand_in(index);
    encoder_->setBuffer(buffer, 0, index);
    buffers[index]->last_use = committed() + 1;
  }
  encoder_->setBytes(holders.data(), holders.size(), buffers.size());
  encoder_->setBytes(dispatch.params.data(), dispatch.params.size(), buffers.size() + 1);
  encoder_->dispatchThreadgroups(MTL::Size(dispatch.groups, 1, 1),
                                 MTL::Size(gpu::kGroupSize, 1, 1));
  ++encoded_;
}

MTL::Buffer& CommandStream::stand_in(size_t index) {
  NS::SharedPtr<MTL::Buffer>& buffer = stand_ins_[index];
  if (!buffer) buffer = NS::TransferPtr(device_.newBuffer(1, MTL::ResourceStorageModeShared));
  if (!buffer) fail_to("create a buffer", message_of(nullptr));
  return *buffer.get();
}

void CommandStream::commit() {
  if (!encoder_) return;
  encoder_->endEncoding();
  encoder_.reset();
  encoded_ = 0;
  open_->commit();
  running_.push_back(std::move(open_));
  collect_finished();
}

void CommandStream::collect_finished() {
  for (; !running_.empty(); running_.pop_front(), ++finished_) {
    const MTL::CommandBufferStatus status = running_.front()->status();
    if (status == MTL::CommandBufferStatusError) {
      if (!failure_) failure_ = message_of(running_.front()->error());
    } else if (status != MTL::CommandBufferStatusCompleted) {
      return;
    }
  }
}

void CommandStream::wait_until(int64_t number, Lock& lock) {
  if (number > committed()) commit();
  while (finished_ < number) {
    const NS::SharedPtr<MTL::CommandBuffer> oldest = running_.front();
    lock.unlock();  // Other threads go on queueing work.
    oldest->waitUntilCompleted();
    lock.lock();
    collect_finished();
  }
  if (failure_) fail_to("finish the queued work", *failure_);
}

}  // namespace melisma::metal
