cmake_minimum_required(VERSION 3.25)
project(melisma VERSION 0.1.0 LANGUAGES C CXX)

option(MELISMA_TESTS "Build the tests" OFF)
option(MELISMA_PYTHON "Build the Python package, for a Python_EXECUTABLE that has nanobind" OFF)
option(MELISMA_OPERATORS_ONLY "Build the operator library alone, which needs no other library" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# Products are fused where a kernel says so and nowhere else, so results do not depend on inlining.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-ffp-contract=off;-fno-math-errno>")

find_package(Threads REQUIRED)

# Sets `variable` to the .cpp files directly inside the given folders.
function(melisma_sources variable)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB files CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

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
endif()
