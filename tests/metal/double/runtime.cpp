#include "metal/double/runtime.h"

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <typeinfo>

namespace melisma::metal_double {
namespace {

constexpr size_t kUtf8Encoding = 4;

struct World {
  ~World() {
    if (references.empty()) return;
    const Object& held = *references.begin()->first;
    violation(fmt::format("{} objects were never released, such as {}", references.size(),
                          typeid(held).name()));
  }

  std::recursive_mutex mutex;
  std::map<const Object*, int> references;
};

World& world() {
  static World one;
  return one;
}

struct Pool;
thread_local Pool* innermost_pool = nullptr;

struct Pool final : Object {
  Pool() : outer(std::exchange(innermost_pool, this)) {}
  ~Pool() override {
    require(innermost_pool == this, "a pool was released out of order, or on another thread");
    for (; !objects.empty(); objects.pop_front()) objects.front()->release();
    innermost_pool = outer;
  }

  Pool* outer;
  std::deque<Object*> objects;
};

// A class is the text of its name.
Object* allocate(const char* class_name) {
  const std::lock_guard lock(world_mutex());
  if (std::string_view(class_name) == "NSAutoreleasePool") return new Pool;
  Object* object = make_metal_object(class_name);
  require(object != nullptr, fmt::format("the double has no class {}", class_name));
  return object;
}

Object* make_string(const char* /*class_name*/, const char* /*selector*/, const char* text,
                    size_t encoding) {
  require(encoding == kUtf8Encoding, "text that is not UTF-8");
  const std::lock_guard lock(world_mutex());
  return (new String(text))->autorelease();
}

Object* nothing() { return nullptr; }
bool responds(const Object* receiver, const char* selector, const char* other_selector);

const std::map<std::string_view, Implementation>& implementations() {
  static const auto kAll = [] {
    std::map<std::string_view, Implementation> all;
    for (const Method& one : metal_methods()) all.emplace(one.selector, one.implementation);
    for (const Method& one :
         {method<&Object::retain>("retain"), method<&Object::release>("release"),
          method<&Object::init>("init"), method<&String::utf8>("UTF8String"),
          method<&Array::count>("count"), method<&Array::at>("objectAtIndex:"),
          method<&ErrorObject::description>("localizedDescription")}) {
      all.emplace(one.selector, one.implementation);
    }
    all.emplace("alloc", reinterpret_cast<Implementation>(allocate));
    all.emplace("stringWithCString:encoding:", reinterpret_cast<Implementation>(make_string));
    all.emplace("respondsToSelector:", reinterpret_cast<Implementation>(responds));
    return all;
  }();
  return kAll;
}

bool responds(const Object* /*receiver*/, const char* /*selector*/, const char* other_selector) {
  return implementations().contains(other_selector);
}

}  // namespace

void violation(std::string_view what) {
  fmt::print(stderr, "Metal double: {}\n", what);
  std::abort();
}

std::recursive_mutex& world_mutex() { return world().mutex; }

void require_alive(const Object* object) {
  require(world().references.contains(object), "an object was used after its last release");
}

Object::Object() { world().references.emplace(this, 1); }

Object* Object::retain() {
  ++world().references.at(this);
  return this;
}

void Object::release() {
  require_alive(this);
  if (--world().references.at(this) > 0) return;
  world().references.erase(this);
  this->~Object();
}

Object* Object::autorelease() {
  require(innermost_pool != nullptr, "an object was made outside an autorelease pool");
  innermost_pool->objects.push_back(this);
  return this;
}

}  // namespace melisma::metal_double

void* objc_lookUpClass(const char* name) { return const_cast<char*>(name); }

melisma::metal_double::Implementation objc_implementation(const void* receiver,
                                                          const char* selector) {
  using namespace melisma::metal_double;
  if (receiver == nullptr) return reinterpret_cast<Implementation>(nothing);
  const auto found = implementations().find(selector);
  if (found == implementations().end()) violation(fmt::format("no method {}", selector));
  if (innermost_pool == nullptr && found->first != "alloc") {
    violation(fmt::format("{} was sent outside an autorelease pool", selector));
  }
  return found->second;
}
