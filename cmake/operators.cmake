# melisma_ops: tensors, devices, back ends and operators.

# What our own sources see and a user's do not.
add_library(melisma_private INTERFACE)
target_include_directories(melisma_private INTERFACE include ${generated_include} src)
find_package(fmt 9.1 REQUIRED)
target_link_libraries(melisma_private INTERFACE fmt::fmt)

option(MELISMA_UNITY "Compile the files of a folder as one, which parses their headers once" ON)

# Adds the .cpp files of some folders to a target, to be compiled as one unit. Their private names
# must therefore differ. A file with flags of its own is left out of the unit.
function(melisma_add_unit target)
  melisma_sources(sources ${ARGN})
  cmake_path(GET ARGV1 FILENAME unit)
  target_sources(${target} PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${unit})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${MELISMA_UNITY} UNITY_BUILD_MODE GROUP)
  # A new value of an enumeration must stop the build wherever a switch lacks it.
  target_compile_options(${target} PRIVATE -Werror=switch)
endfunction()

add_library(melisma_ops STATIC)
melisma_add_unit(melisma_ops src/ops src/core)
melisma_add_unit(melisma_ops src/backends src/backends/cpu)
target_include_directories(melisma_ops PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${generated_include}>)
target_link_libraries(melisma_ops PRIVATE $<BUILD_INTERFACE:melisma_private> Threads::Threads)

# The CPU kernels are compiled once for each instruction set; see src/backends/cpu/kernels/target.h.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(all_isas baseline avx2 avx_vnni avx512_vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(all_isas baseline neon_dot)
else()
  set(all_isas baseline)
endif()
option(MELISMA_ONE_ISA "Compile the CPU kernels for AVX2 or NEON alone, which is quicker" OFF)
if(MELISMA_ONE_ISA)
  list(FILTER all_isas INCLUDE REGEX "^(avx2|neon_dot)$")
endif()
set(MELISMA_CPU_ISAS "${all_isas}" CACHE STRING "Instruction sets to compile the CPU kernels for")

foreach(isa IN LISTS MELISMA_CPU_ISAS)
  string(TOUPPER ${isa} ISA)
  add_library(melisma_cpu_${isa} OBJECT)
  melisma_add_unit(melisma_cpu_${isa} src/backends/cpu/kernels)
  target_compile_definitions(melisma_cpu_${isa} PRIVATE MELISMA_ISA=${isa} MELISMA_ISA_${ISA})
  target_compile_options(melisma_cpu_${isa} PRIVATE $<IF:$<CONFIG:Release>,-O3,-O1> -Wno-psabi)
  target_link_libraries(melisma_cpu_${isa} PRIVATE melisma_private)
  target_sources(melisma_ops PRIVATE $<TARGET_OBJECTS:melisma_cpu_${isa}>)
  set_property(SOURCE src/backends/cpu/isa.cpp APPEND PROPERTY COMPILE_DEFINITIONS MELISMA_HAS_${ISA})
endforeach()
