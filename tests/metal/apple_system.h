// What metal-cpp needs of Apple's system headers, each of which the build forwards to this one.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#define __MAC_OS_X_VERSION_MIN_REQUIRED 140000
#if defined(__aarch64__) && !defined(__arm64__)
#define __arm64__ 1
#endif

using CFTimeInterval = double;
using CFStringRef = const struct CFString*;
using IOSurfaceRef = struct IOSurface*;

#ifndef __APPLE__
using dispatch_data_t = struct dispatch_data*;
using dispatch_queue_t = struct dispatch_queue*;
using kern_return_t = int;
using task_id_token_t = unsigned;

struct objc_object {};
using SEL = const char*;
inline SEL sel_registerName(const char* name) { return name; }
inline void* objc_getProtocol(const char* /*name*/) { return nullptr; }

// tests/metal/double/runtime.cpp defines these.
extern "C" void* objc_lookUpClass(const char* name);
extern "C" void (*objc_implementation(const void* receiver, SEL selector))();

// metal-cpp takes the address of these where `pObj` and `selector` are the message's.
#define objc_msgSend (*objc_implementation(pObj, selector))
#define objc_msgSend_fpret objc_msgSend
#define objc_msgSend_stret objc_msgSend
#endif
