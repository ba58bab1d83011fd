# Whole transcriptions on the GPU back ends, in the settings that tests/gpu gives its own tests.

add_executable(on_device_tests emulator_test.cpp random_model_test.cpp)
if(opencl IN_LIST gpu_drivers)
  target_sources(on_device_tests PRIVATE opencl_test.cpp)
endif()
target_compile_definitions(on_device_tests PRIVATE MELISMA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(on_device_tests PRIVATE -O0)
target_link_libraries(on_device_tests
  PRIVATE melisma_io melisma_test_support GTest::gmock GTest::gtest_main)

# The tests that match `filter`, on one device in some environment.
function(melisma_transcription_tests name device filter)
  add_test(NAME ${name}_transcriptions
    COMMAND on_device_tests --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(${name}_transcriptions PROPERTIES
    ENVIRONMENT "MELISMA_TEST_DEVICE=${device};${ARGN}")
endfunction()

if(opencl IN_LIST gpu_drivers AND POCL_ICD)
  melisma_transcription_tests(pocl opencl -Speech*:Emulator.*
    OCL_ICD_VENDORS=${POCL_ICD} POCL_CACHE_DIR=${PROJECT_BINARY_DIR}/pocl-cache)
endif()
if(TARGET emulated_cuda)
  melisma_transcription_tests(emulator cuda -*OpenCl*
    LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/emulator)
endif()
