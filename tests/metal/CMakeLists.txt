# The Metal back end: on a Mac's own GPU, and elsewhere on a double of Metal over the emulator.

if(metal IN_LIST gpu_drivers)
  melisma_device_tests(metal metal --medium MTL_DEBUG_LAYER=1)
  if(TARGET on_device_tests)
    melisma_transcription_tests(metal metal -*OpenCl* MTL_DEBUG_LAYER=1)
  endif()
  return()
endif()

find_program(MELISMA_CLANG clang++-16)
find_package(Boost QUIET COMPONENTS context)
if(APPLE OR NOT gpu_drivers OR NOT MELISMA_CLANG OR NOT Boost_FOUND)
  melisma_skipped_test(metal_cases "needs Linux, another GPU back end, clang 16 and Boost.Context")
  return()
endif()

# ---- The driver's own source, against Apple's metal-cpp ----

melisma_metal_cpp(metal_cpp)
set(system ${CMAKE_CURRENT_BINARY_DIR}/system)
foreach(header IN ITEMS CoreFoundation/CoreFoundation.h IOSurface/IOSurfaceRef.h
    TargetConditionals.h dispatch/dispatch.h mach/mach.h objc/message.h objc/runtime.h)
  file(CONFIGURE OUTPUT ${system}/${header}
    CONTENT "#include \"${CMAKE_CURRENT_SOURCE_DIR}/apple_system.h\"\n")
endforeach()
set(driver_flags -fblocks -Werror -isystem${metal_cpp} -isystem${system})

add_library(metal_driver OBJECT)
melisma_add_unit(metal_driver ${PROJECT_SOURCE_DIR}/src/backends/metal)
set_property(SOURCE ${metal_tables} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(metal_driver PRIVATE ${driver_flags} -O0 -ffunction-sections -fdata-sections)
target_link_libraries(metal_driver PRIVATE melisma_private)
# metal-cpp uses blocks, which only clang has, so the launcher swaps the compiler.
set(swap "shift && exec ${CMAKE_CXX_COMPILER_LAUNCHER} ${MELISMA_CLANG} \"$@\"")
file(CONFIGURE OUTPUT use-clang CONTENT "${swap}\n" @ONLY)
set_target_properties(metal_driver PROPERTIES
  CXX_COMPILER_LAUNCHER "sh;${CMAKE_CURRENT_BINARY_DIR}/use-clang")

add_test(NAME metal_planted_type_errors COMMAND ${CMAKE_COMMAND} -DCLANG=${MELISMA_CLANG}
  "-DFLAGS=${driver_flags};-I${generated_include}" -DROOT=${PROJECT_SOURCE_DIR}
  -DGENERATED=${kernels_out} -P ${CMAKE_CURRENT_SOURCE_DIR}/planted_type_errors.cmake)

# ---- Test programs, linked again with that driver and the double ----

# Linked ahead of melisma_ops, this list of back ends takes the place of the one in it.
add_library(metal_devices OBJECT ${PROJECT_SOURCE_DIR}/src/backends/devices.cpp)
target_compile_definitions(metal_devices PRIVATE MELISMA_HAS_METAL)
target_link_libraries(metal_devices PRIVATE melisma_private)

add_library(metal_simt OBJECT ../emulator/simt.cpp)
target_link_libraries(metal_simt PRIVATE Boost::context)
target_include_directories(metal_simt PRIVATE ..)
set_target_properties(metal_devices metal_simt PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

melisma_sources(sources double)
add_library(metal_double OBJECT ${sources})
target_include_directories(metal_double PUBLIC ..)
target_compile_options(metal_double PRIVATE -O1)
target_compile_definitions(metal_double PRIVATE
  MELISMA_CLANG="${MELISMA_CLANG}"
  MELISMA_METAL_CACHE="${PROJECT_BINARY_DIR}/metal-cache"
  MELISMA_METAL_COMPILER="${CMAKE_CURRENT_SOURCE_DIR}/language/compile.py")
target_link_libraries(metal_double PUBLIC melisma_private Boost::context ${CMAKE_DL_LIBS})
# What metal-cpp wraps and the driver never calls is dropped, and so needs no double.
target_link_options(metal_double INTERFACE
  LINKER:--gc-sections LINKER:--export-dynamic-symbol=emulator_*)
set(on_double metal_devices metal_driver metal_double metal_simt)

function(melisma_link_on_metal program)
  add_executable(${program}_on_metal $<TARGET_OBJECTS:${program}>)
  target_link_libraries(${program}_on_metal PRIVATE
    ${on_double} $<TARGET_PROPERTY:${program},LINK_LIBRARIES>)
endfunction()
melisma_link_on_metal(operator_check)
melisma_link_on_metal(gpu_tests)

melisma_test(metal_driver_tests "${on_double};melisma_ops" .)
add_test(NAME metal_gpu_tests COMMAND gpu_tests_on_metal --gtest_brief=1)
add_test(NAME metal_forward_cases COMMAND operator_check_on_metal --device metal --small)
melisma_slow_test(metal_medium_cases operator_check_on_metal --device metal --medium)
add_test(NAME metal_reverse_cases COMMAND operator_check_on_metal --device metal --small f16)
add_test(NAME metal_virtual_cases
  COMMAND operator_check_on_metal --device metal --small --most-per-operator 4)
set_tests_properties(metal_forward_cases metal_medium_cases metal_reverse_cases PROPERTIES
  FAIL_REGULAR_EXPRESSION "simdgroup_[a-z]+ +0 uses")
set_tests_properties(metal_gpu_tests PROPERTIES ENVIRONMENT MELISMA_TEST_DEVICE=metal)
set_tests_properties(metal_reverse_cases PROPERTIES ENVIRONMENT MELISMA_EMULATOR_ORDER=reverse)
set_tests_properties(metal_virtual_cases PROPERTIES ENVIRONMENT MELISMA_METAL_DOUBLE=virtual)

if(TARGET on_device_tests)
  melisma_link_on_metal(on_device_tests)
  add_test(NAME metal_transcriptions
    COMMAND on_device_tests_on_metal --gtest_brief=1 --gtest_filter=RandomModel.*:SharedDevice.*)
  set_tests_properties(metal_transcriptions PROPERTIES ENVIRONMENT MELISMA_TEST_DEVICE=metal)
endif()
