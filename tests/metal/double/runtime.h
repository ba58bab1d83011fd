// An Objective-C runtime, with as much of Foundation as metal-cpp needs. It ends the process at
// the first message to a released object, at a message on a thread with no autorelease pool, at
// pools that close out of order, and at exit if anything is still held.
#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace melisma::metal_double {

[[noreturn]] void violation(std::string_view what);
inline void require(bool holds, std::string_view otherwise) {
  if (!holds) violation(otherwise);
}

/// Every method runs under it.
std::recursive_mutex& world_mutex();

/// Made with `new`, holding one reference. Its memory is never reused, so that a stale pointer
/// cannot come to mean another object.
class Object {
 public:
  Object();
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  Object* retain();
  void release();
  Object* autorelease();
  Object* init() { return this; }

 protected:
  virtual ~Object() = default;
};

void require_alive(const Object* object);

/// An object that was passed as a T.
template <class T>
T& as(Object* object) {
  require_alive(object);
  T* typed = dynamic_cast<T*>(object);
  require(typed != nullptr, "an object of the wrong class");
  return *typed;
}

/// One object's reference to another.
template <class T>
class Strong {
 public:
  Strong() = default;
  explicit Strong(Object* object) : object_(&as<T>(object)) { object_->retain(); }
  Strong(const Strong& other) : object_(other.object_) {
    if (object_ != nullptr) object_->retain();
  }
  Strong& operator=(Strong other) {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Strong() {
    if (object_ != nullptr) object_->release();
  }

  T* operator->() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

struct String final : Object {
  explicit String(std::string text) : text(std::move(text)) {}
  const char* utf8() { return text.c_str(); }

  std::string text;
};

struct Array final : Object {
  size_t count() { return items.size(); }
  Object* at(size_t index) {
    require(index < items.size(), "an index beyond the array");
    return items[index].operator->();
  }

  std::vector<Strong<Object>> items;
};

struct ErrorObject final : Object {
  explicit ErrorObject(std::string text) : text(std::move(text)) {}
  Object* description() { return (new String(text))->autorelease(); }

  std::string text;
};

using Implementation = void (*)();

struct Method {
  std::string_view selector;
  Implementation implementation;
};

template <auto member>
struct Send;

template <class Result, class Receiver, class... Arguments,
          Result (Receiver::*member)(Arguments...)>
struct Send<member> {
  static Result to(Object* receiver, const char* /*selector*/, Arguments... arguments) {
    const std::lock_guard lock(world_mutex());
    return (as<Receiver>(receiver).*member)(arguments...);
  }
};

/// `selector` as a member function, with the receiver and the selector before its arguments.
template <auto member>
Method method(std::string_view selector) {
  return {selector, reinterpret_cast<Implementation>(&Send<member>::to)};
}

// What metal.cpp adds to Foundation.
std::vector<Method> metal_methods();
/// Null if Metal has no class of that name that a program may make.
Object* make_metal_object(std::string_view class_name);

}  // namespace melisma::metal_double

extern "C" {
void* objc_lookUpClass(const char* name);
/// The function that carries out a message; tests/metal/apple_system.h sends each through it.
melisma::metal_double::Implementation objc_implementation(const void* receiver,
                                                          const char* selector);
}
