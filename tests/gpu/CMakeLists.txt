# The GPU back ends without a GPU: OpenCL on PoCL and under Oclgrind, CUDA on the emulator.

# A test that cannot run here shows up as skipped, with the reason.
function(melisma_skipped_test name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
endfunction()

# A test that plain ctest passes over, and scripts/checks/operator-cases runs.
function(melisma_slow_test name)
  add_test(NAME ${name} COMMAND ${ARGN} CONFIGURATIONS slow)
  set_tests_properties(${name} PROPERTIES LABELS slow)
endfunction()

# The case table up to `size` and the tests of this folder, on one device in some environment.
function(melisma_device_tests name device size)
  add_test(NAME ${name}_cases COMMAND operator_check --device ${device} ${size})
  add_test(NAME ${name}_tests COMMAND gpu_tests --gtest_brief=1)
  set_tests_properties(${name}_cases ${name}_tests PROPERTIES
    ENVIRONMENT "MELISMA_TEST_DEVICE=${device};${ARGN}")
endfunction()

if(gpu_drivers)
  melisma_sources(sources .)
  add_executable(gpu_tests ${sources})
  target_compile_options(gpu_tests PRIVATE -O0)
  target_link_libraries(gpu_tests PRIVATE melisma_ops melisma_private GTest::gmock GTest::gtest_main)
  add_dependencies(gpu_tests operator_check)
endif()

find_file(POCL_ICD pocl.icd PATHS /etc/OpenCL/vendors)
if(opencl IN_LIST gpu_drivers AND POCL_ICD)
  melisma_device_tests(pocl opencl --medium
    OCL_ICD_VENDORS=${POCL_ICD} POCL_CACHE_DIR=${PROJECT_BINARY_DIR}/pocl-cache)
else()
  melisma_skipped_test(pocl_cases "needs the OpenCL back end and PoCL")
endif()

set(MELISMA_OCLGRIND_CASES 2 CACHE STRING "Small cases of each operator for Oclgrind; 0 is all")
find_library(OCLGRIND_ICD oclgrind-rt-icd PATH_SUFFIXES oclgrind)
if(opencl IN_LIST gpu_drivers AND OCLGRIND_ICD)
  melisma_slow_test(oclgrind_cases ${CMAKE_COMMAND} -DICD=${OCLGRIND_ICD}
    -DMOST=${MELISMA_OCLGRIND_CASES} -DPROGRAM=$<TARGET_FILE:operator_check>
    -P ${CMAKE_CURRENT_SOURCE_DIR}/oclgrind.cmake)
else()
  melisma_skipped_test(oclgrind_cases "needs the OpenCL back end and Oclgrind")
endif()

find_package(Boost QUIET COMPONENTS context)
if(cuda IN_LIST gpu_drivers AND Boost_FOUND)
  melisma_sources(sources ../emulator)
  add_library(emulated_cuda SHARED ${sources})
  set_target_properties(emulated_cuda PROPERTIES
    OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulator)
  target_include_directories(emulated_cuda PRIVATE .. ${PROJECT_SOURCE_DIR}/src ${kernels_out})
  target_include_directories(emulated_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_options(emulated_cuda PRIVATE
    -fno-strict-aliasing -Wno-unknown-pragmas -Wno-deprecated-enum-enum-conversion
    -Wno-deprecated-anon-enum-enum-conversion)
  target_link_options(emulated_cuda PRIVATE -Wl,-Bsymbolic)
  target_link_libraries(emulated_cuda PRIVATE Boost::context)
  # A GPU faults at a wide access that is not aligned, and so must its emulator.
  set_property(SOURCE ../emulator/emulated_kernels.cpp PROPERTY COMPILE_OPTIONS
    -fsanitize=alignment -fsanitize-undefined-trap-on-error)
  # The one library stands in for cuBLASLt too. An empty file in its place is as good as none.
  foreach(lt_file IN ITEMS libcublasLt.so.12 libcublasLt.so.13)
    file(WRITE ${PROJECT_BINARY_DIR}/emulator/without-cublaslt/${lt_file} "")
    file(CREATE_LINK libcuda.so.1 ${PROJECT_BINARY_DIR}/emulator/${lt_file} SYMBOLIC)
  endforeach()

  set(emulator LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/emulator)
  melisma_device_tests(emulator_forward cuda --small ${emulator})
  melisma_device_tests(emulator_reverse cuda --small ${emulator} MELISMA_EMULATOR_ORDER=reverse
    MELISMA_EMULATOR_POOLS=0)
  melisma_slow_test(emulator_medium_cases operator_check --device cuda --medium)
  set_tests_properties(emulator_medium_cases PROPERTIES ENVIRONMENT ${emulator})
  set_tests_properties(emulator_forward_cases emulator_reverse_cases emulator_medium_cases PROPERTIES
    FAIL_REGULAR_EXPRESSION "(_linear|_attention|cublaslt) +0 uses")

  foreach(operator IN ITEMS linear attention conv1d)
    add_test(NAME emulator_portable_${operator}
      COMMAND operator_check --device cuda --small --no-fast-paths ${operator}:)
    set_tests_properties(emulator_portable_${operator} PROPERTIES ENVIRONMENT ${emulator})
  endforeach()
  add_test(NAME emulator_without_cublaslt
    COMMAND operator_check --device cuda --small --most-per-operator 8 linear:)
  set_tests_properties(emulator_without_cublaslt PROPERTIES FAIL_REGULAR_EXPRESSION cublaslt
    ENVIRONMENT "${emulator}/without-cublaslt:${PROJECT_BINARY_DIR}/emulator;CUDA_HOME=/none;VIRTUAL_ENV=/none;CONDA_PREFIX=/none")

  melisma_sources(sources cuda)
  add_executable(cuda_tests ${sources})
  target_compile_options(cuda_tests PRIVATE -O0)
  target_include_directories(cuda_tests PRIVATE ..)
  target_include_directories(cuda_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(cuda_tests PRIVATE
    melisma_ops melisma_private GTest::gmock GTest::gtest_main ${CMAKE_DL_LIBS})
  add_dependencies(cuda_tests emulated_cuda)
  add_test(NAME emulator_cuda_tests COMMAND cuda_tests --gtest_brief=1)
  set_tests_properties(emulator_cuda_tests PROPERTIES ENVIRONMENT ${emulator})
else()
  melisma_skipped_test(emulator_cases "needs the CUDA back end and Boost.Context")
endif()
