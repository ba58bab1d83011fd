// Metal's objects, through Apple's metal-cpp.
//
// A method whose name starts with `new`, `alloc` or `Copy` hands its result over, which
// NS::TransferPtr takes. Any other result belongs to the thread's innermost Pool, and NS::RetainPtr
// keeps it for longer.
#pragma once

// So that its tables cannot meet those of another library in the process.
#define METALCPP_SYMBOL_VISIBILITY_HIDDEN
#include <Metal/Metal.hpp>

#include <string>
#include <string_view>

#include "core/fail.h"

namespace melisma::metal {

/// Metal may put objects in a pool during any call, and our callers' threads have none. So each way
/// into the driver starts with one.
class Pool {
 public:
  Pool() : pool_(NS::AutoreleasePool::alloc()->init()) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { pool_->release(); }

 private:
  NS::AutoreleasePool* pool_;
};

inline NS::String* string_of(const char* text) {
  return NS::String::string(text, NS::UTF8StringEncoding);
}

/// Every line of what Metal has to say.
inline std::string message_of(const NS::Error* error) {
  return error != nullptr ? error->localizedDescription()->utf8String() : "Metal gave no reason";
}

[[noreturn]] inline void fail_to(std::string_view action, std::string_view cause) {
  fail(ErrorKind::device, "metal: cannot {}: {}", action, cause);
}

}  // namespace melisma::metal
