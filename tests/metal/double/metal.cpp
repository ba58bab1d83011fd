// The Metal calls that the driver makes, with the rules of Metal's validation layer and some
// stricter ones. New buffers hold NaN, and committed work runs only once it is waited for.
#include "metal/double/metal.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <deque>
#include <stdexcept>

#include "metal/double/emulated_gpu.h"
#include "metal/double/runtime.h"

namespace melisma::metal_double {
namespace {

// Metal's own numbers.
enum Status : size_t { kNotEnqueued = 0, kCommitted = 2, kCompleted = 4, kError = 5 };
constexpr long kFamilyApple7 = 1007;
constexpr size_t kLanguageVersion3 = 3U << 16U;
constexpr size_t kSharedAndTracked = 0;
constexpr size_t kBufferSlots = 31;
constexpr size_t kMostInlineBytes = 4096;
constexpr size_t kMostUnfinishedCommandBuffers = 64;

struct Size {
  size_t width, height, depth;
};

Object* refuse(Object** error, const std::string& message) {
  if (error != nullptr) *error = (new ErrorObject(message))->autorelease();
  return nullptr;
}

struct Buffer final : Object {
  explicit Buffer(size_t length) : bytes(length, 0xFF) { machine().allocated_bytes += length; }
  ~Buffer() override { machine().allocated_bytes -= bytes.size(); }
  void* contents() { return bytes.data(); }

  std::vector<unsigned char> bytes;
};

struct CompileOptions final : Object {
  void set_fast_math(bool enabled) { is_fast = enabled; }
  void set_language(size_t version) { language = version; }

  bool is_fast = true;
  size_t language = 0;
};

struct Function final : Object {
  explicit Function(const Entry& entry) : entry(entry) {}
  const Entry& entry;
};

struct Library final : Object {
  explicit Library(Program program) : program(std::move(program)) {}
  Object* new_function(Object* name) {
    const Entry* entry = program.find(as<String>(name).text);
    return entry != nullptr ? new Function(*entry) : nullptr;
  }

  Program program;
};

struct Pipeline final : Object {
  explicit Pipeline(const Entry& entry) : entry(entry) {}
  size_t most_threads() { return machine().most_threads; }

  const Entry& entry;
};

struct Dispatch {
  Strong<Pipeline> pipeline;
  std::vector<Strong<Buffer>> buffers;
  std::vector<unsigned char> holders;
  std::vector<unsigned char> params;
  int groups;
  int threads;

  void run() {
    std::vector<void*> addresses(buffers.size() + 2, params.data());
    addresses[buffers.size()] = holders.data();
    std::ranges::transform(buffers, addresses.begin(), &Buffer::contents,
                           &Strong<Buffer>::operator->);
    dispatch(pipeline->entry, addresses.data(), groups, threads);
  }
};

struct CommandBuffer;

struct Queue final : Object {
  Object* command_buffer();
  void run_oldest();

  std::deque<Strong<CommandBuffer>> committed;
};

struct CommandBuffer final : Object {
  explicit CommandBuffer(Queue* queue) : queue(queue) {}
  ~CommandBuffer() override { require(dispatches.empty(), "work was encoded and never committed"); }

  Object* compute_encoder();
  void commit() {
    require(state == kNotEnqueued, "a command buffer was committed twice");
    require(!is_encoding, "a command buffer was committed before its encoder ended");
    state = kCommitted;
    queue->committed.emplace_back(this);
    machine().commits.push_back(static_cast<int>(dispatches.size()));
  }
  void wait() {
    require(state != kNotEnqueued, "waiting for a command buffer that is not committed never ends");
    ++machine().waits;
    while (state == kCommitted) queue->run_oldest();
  }
  size_t status() { return state; }
  Object* error() { return state == kError ? (new ErrorObject(failure))->autorelease() : nullptr; }

  Strong<Queue> queue;
  Status state = kNotEnqueued;
  bool is_encoding = false;
  std::vector<Dispatch> dispatches;
  std::string failure;
};

class Encoder final : public Object {
 public:
  explicit Encoder(CommandBuffer* commands) : commands_(commands) {}
  ~Encoder() override { require(has_ended_, "an encoder was released before it ended"); }

  void set_pipeline(Object* pipeline) {
    require_open();
    pipeline_ = Strong<Pipeline>(pipeline);
  }
  void set_buffer(Object* buffer, size_t offset, size_t index) {
    require(offset == 0, "the double binds buffers whole");
    slot(index) = {Strong<Buffer>(buffer), {}};
  }
  void set_bytes(const unsigned char* bytes, size_t length, size_t index) {
    require(length <= kMostInlineBytes, "too many bytes to set inline");
    slot(index) = {{}, {bytes, bytes + length}};
  }

  void dispatch_groups(Size groups, Size threads) {
    require_open();
    require(static_cast<bool>(pipeline_), "a dispatch without a pipeline");
    require(groups.width > 0 && threads.width <= pipeline_->most_threads(), "a wrong grid");
    require(groups.height * groups.depth * threads.height * threads.depth == 1,
            "a grid of more dimensions than the kernel's ids");
    const Entry& entry = pipeline_->entry;
    Dispatch dispatch{pipeline_,
                      {},
                      slot(entry.buffers - 2).bytes,
                      slot(entry.buffers - 1).bytes,
                      static_cast<int>(groups.width),
                      static_cast<int>(threads.width)};
    require(dispatch.params.size() == entry.struct_bytes, "a struct of the wrong size");
    for (size_t index = 0; index + 2 < entry.buffers; ++index) {
      for (size_t other = 0; other < index; ++other)
        require(slot(other).buffer.operator->() != slot(index).buffer.operator->(),
                "one buffer in two arguments");
      require(static_cast<bool>(slot(index).buffer), "a buffer argument was not set");
      dispatch.buffers.push_back(slot(index).buffer);
    }
    commands_->dispatches.push_back(std::move(dispatch));
    slots_ = {};  // Metal keeps them, but a kernel that counts on that reads another's arguments.
  }

  void end() {
    require_open();
    has_ended_ = true;
    commands_->is_encoding = false;
  }

 private:
  struct Slot {
    Strong<Buffer> buffer;
    std::vector<unsigned char> bytes;
  };

  void require_open() const { require(!has_ended_, "an encoder was used after it ended"); }
  Slot& slot(size_t index) {
    require_open();
    require(index < kBufferSlots, "a buffer index beyond 30");
    return slots_[index];
  }

  Strong<CommandBuffer> commands_;
  Strong<Pipeline> pipeline_;
  std::array<Slot, kBufferSlots> slots_;
  bool has_ended_ = false;
};

Object* CommandBuffer::compute_encoder() {
  require(state == kNotEnqueued, "an encoder for a committed command buffer");
  require(!std::exchange(is_encoding, true), "two encoders at once");
  return (new Encoder(this))->autorelease();
}

Object* Queue::command_buffer() {
  if (committed.size() == kMostUnfinishedCommandBuffers) run_oldest();  // Metal blocks.
  return (new CommandBuffer(this))->autorelease();
}

void Queue::run_oldest() {
  CommandBuffer& commands = *committed.front().operator->();
  commands.failure = machine().fault;
  try {
    for (Dispatch& dispatch : commands.dispatches) dispatch.run();
  } catch (const std::logic_error& error) {
    commands.failure = error.what();
  }
  commands.dispatches.clear();
  commands.state = commands.failure.empty() ? kCompleted : kError;
  committed.pop_front();
}

struct Device final : Object {
  Object* name() {
    return (new String(machine().has_simd_groups ? "Metal double" : "Virtual Metal double"))
        ->autorelease();
  }
  bool supports(long family) { return family == kFamilyApple7 && machine().has_simd_groups; }
  size_t working_set() { return machine().working_set_bytes; }
  size_t allocated() { return machine().allocated_bytes; }
  size_t longest_buffer() { return working_set() / 4 * 3; }
  Object* new_queue() { return new Queue; }

  Object* new_buffer(size_t length, size_t options) {
    require(length > 0 && length <= longest_buffer(), "a buffer of a length that is not allowed");
    require(options == kSharedAndTracked, "a buffer that is not shared, or not tracked");
    return new Buffer(length);
  }

  Object* new_library(Object* source, Object* options, Object** error) {
    require(!as<CompileOptions>(options).is_fast, "fast math was left on");
    require(as<CompileOptions>(options).language == kLanguageVersion3, "another language version");
    Program program =
        compile(as<String>(source).text + machine().added_source, machine().has_simd_groups);
    if (program.handle == nullptr) return refuse(error, program.messages);
    refuse(error, "Compilation succeeded with warnings");
    return new Library(std::move(program));
  }

  Object* new_pipeline(Object* function, Object** /*error*/) {
    return new Pipeline(as<Function>(function).entry);
  }
};

}  // namespace

Machine& machine() {
  static Machine one = [] {
    const char* kind = std::getenv("MELISMA_METAL_DOUBLE");
    return Machine{.has_simd_groups = kind == nullptr || std::string_view(kind) != "virtual"};
  }();
  return one;
}

Object* make_metal_object(std::string_view class_name) {
  return class_name == "MTLCompileOptions" ? new CompileOptions : nullptr;
}

std::vector<Method> metal_methods() {
  return {method<&Device::name>("name"),
          method<&Device::supports>("supportsFamily:"),
          method<&Device::working_set>("recommendedMaxWorkingSetSize"),
          method<&Device::allocated>("currentAllocatedSize"),
          method<&Device::longest_buffer>("maxBufferLength"),
          method<&Device::new_queue>("newCommandQueue"),
          method<&Device::new_buffer>("newBufferWithLength:options:"),
          method<&Device::new_library>("newLibraryWithSource:options:error:"),
          method<&Device::new_pipeline>("newComputePipelineStateWithFunction:error:"),
          method<&Buffer::contents>("contents"),
          method<&CompileOptions::set_fast_math>("setFastMathEnabled:"),
          method<&CompileOptions::set_language>("setLanguageVersion:"),
          method<&Library::new_function>("newFunctionWithName:"),
          method<&Pipeline::most_threads>("maxTotalThreadsPerThreadgroup"),
          method<&Queue::command_buffer>("commandBuffer"),
          method<&CommandBuffer::compute_encoder>("computeCommandEncoder"),
          method<&CommandBuffer::commit>("commit"),
          method<&CommandBuffer::wait>("waitUntilCompleted"),
          method<&CommandBuffer::status>("status"),
          method<&CommandBuffer::error>("error"),
          method<&Encoder::set_pipeline>("setComputePipelineState:"),
          method<&Encoder::set_buffer>("setBuffer:offset:atIndex:"),
          method<&Encoder::set_bytes>("setBytes:length:atIndex:"),
          method<&Encoder::dispatch_groups>("dispatchThreadgroups:threadsPerThreadgroup:"),
          method<&Encoder::end>("endEncoding")};
}

extern "C" Object* MTLCopyAllDevices() {
  const std::lock_guard lock(world_mutex());
  auto* all = new Array;
  for (int i = 0; i < machine().devices; ++i) all->items.emplace_back((new Device)->autorelease());
  return all;
}

}  // namespace melisma::metal_double
