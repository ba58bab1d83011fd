cmake_minimum_required(VERSION 3.25)
project(melisma VERSION 0.1.0 LANGUAGES C CXX)

option(MELISMA_TESTS "Build the tests" OFF)
option(MELISMA_PYTHON "Build the Python package, for a Python_EXECUTABLE that has nanobind" OFF)
option(MELISMA_OPERATORS_ONLY "Build the operator library alone, which needs no other library" OFF)

# The least versions, here and of each library in cmake/, are Debian 12's.
set(least_GNU 12)
set(least_Clang 16)
set(least_AppleClang 16)
set(least_compiler ${least_${CMAKE_CXX_COMPILER_ID}})
if(least_compiler AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS least_compiler)
  message(FATAL_ERROR "${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} "
                      "${CMAKE_CXX_COMPILER_VERSION}; melisma needs ${least_compiler} or later")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# Products are fused where a kernel says so and nowhere else, so results do not depend on inlining.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-ffp-contract=off;-fno-math-errno>")

find_package(Threads REQUIRED)

# Sets `variable` to the .cpp files directly inside the given folders. Those with `_linux` or
# `_macos` in their names are for that system alone.
function(melisma_sources variable)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB files CONFIGURE_DEPENDS ${patterns})
  if(APPLE)
    list(FILTER files EXCLUDE REGEX "_linux[^/]*$")
  else()
    list(FILTER files EXCLUDE REGEX "_macos[^/]*$")
  endif()
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

# Only what is marked MELISMA_EXPORT leaves libmelisma.
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

include(cmake/export.cmake)
include(cmake/operators.cmake)
include(cmake/gpu.cmake)
include(cmake/check.cmake)
include(cmake/bench.cmake)
if(NOT MELISMA_OPERATORS_ONLY)
  include(cmake/engine.cmake)
  include(cmake/library.cmake)
  include(cmake/program.cmake)
  if(MELISMA_PYTHON)
    include(cmake/python.cmake)
  endif()
endif()
include(cmake/install.cmake)

if(MELISMA_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(NOT MELISMA_OPERATORS_ONLY)
    add_subdirectory(bench/gpu_report)
    if(cuda IN_LIST gpu_drivers)
      add_subdirectory(bench/recording_device)
    endif()
  endif()
endif()
