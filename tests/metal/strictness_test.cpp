// The double must stop a driver that breaks Metal's rules.
#include <gmock/gmock.h>

#include <thread>

#include "metal/double/runtime.h"

namespace melisma::metal_double {

extern "C" Object* MTLCopyAllDevices();

namespace {

template <class... Arguments>
Object* send(void* receiver, const char* selector, Arguments... arguments) {
  using Function = Object* (*)(void*, const char*, Arguments...);
  return reinterpret_cast<Function>(objc_implementation(receiver, selector))(receiver, selector,
                                                                             arguments...);
}

Object* open_pool() { return send(objc_lookUpClass("NSAutoreleasePool"), "alloc"); }

Object* new_commands() {
  open_pool();
  Object* device = send(MTLCopyAllDevices(), "objectAtIndex:", size_t{0});
  return send(send(device, "newCommandQueue"), "commandBuffer");
}

TEST(DoubleDeathTest, OfAnObjectThatOutlivesItsPool) {
  const auto misuse = [] {
    open_pool();
    Object* inner = open_pool();
    Object* text = (new String("text"))->autorelease();
    send(inner, "release");
    send(text, "UTF8String");
  };
  EXPECT_DEATH(misuse(), "after its last release");
}

TEST(DoubleDeathTest, OfAnObjectThatIsNeverReleased) {
  EXPECT_DEATH((new String("text"), std::exit(0)), "1 objects were never released");
}

TEST(DoubleDeathTest, OfAThreadWithNoPool) {
  const auto misuse = [] {
    Object* commands = new_commands();
    std::thread([&] { send(commands, "status"); }).join();
  };
  EXPECT_DEATH(misuse(), "status was sent outside an autorelease pool");
}

TEST(DoubleDeathTest, OfAnEncoderThatIsLeftOpen) {
  const auto then = [](const char* selector) {
    Object* commands = new_commands();
    send(commands, "computeCommandEncoder");
    send(commands, selector);
  };
  EXPECT_DEATH(then("commit"), "before its encoder ended");
  EXPECT_DEATH(then("computeCommandEncoder"), "two encoders at once");
  EXPECT_DEATH(send(send(new_commands(), "computeCommandEncoder"), "release"), "before it ended");
}

TEST(DoubleDeathTest, OfAWaitForWhatWasNeverCommitted) {
  EXPECT_DEATH(send(new_commands(), "waitUntilCompleted"), "never ends");
}

}  // namespace
}  // namespace melisma::metal_double
