find_package(GTest REQUIRED)

# Test doubles stand in for shared libraries, whose functions are all visible.
unset(CMAKE_CXX_VISIBILITY_PRESET)
unset(CMAKE_VISIBILITY_INLINES_HIDDEN)

# All that the sanitizers run.
add_custom_target(test_programs)

# A GoogleTest program from the .cpp files of some folders, linked against `library`.
function(melisma_test name library)
  add_executable(${name})
  melisma_add_unit(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${name} PRIVATE MELISMA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_compile_options(${name} PRIVATE -O0)  # Compiles three times as fast.
  target_link_libraries(${name} PRIVATE ${library} melisma_private GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  add_dependencies(test_programs ${name})
endfunction()

melisma_test(operator_tests melisma_check core backends ops)
if(NOT MELISMA_OPERATORS_ONLY)
  find_package(rapidcheck QUIET)
  if(NOT rapidcheck_FOUND)  # Homebrew has none.
    include(FetchContent)
    FetchContent_Declare(rapidcheck GIT_REPOSITORY https://github.com/emil-e/rapidcheck
      GIT_TAG ff6af6fc683159deb51c543b065eba14dfcf329b GIT_SUBMODULES "")
    FetchContent_MakeAvailable(rapidcheck)
  endif()
  add_library(melisma_test_support STATIC support/model_files.cpp support/random_model.cpp)
  target_include_directories(melisma_test_support PUBLIC .)
  target_link_libraries(melisma_test_support
    PUBLIC melisma_engine melisma_private nlohmann_json::nlohmann_json rapidcheck)

  melisma_test(model_tests "melisma_io;melisma_test_support" model)
  melisma_test(decode_tests "melisma_check;melisma_test_support" decode)
  melisma_test(pipeline_tests "melisma_io;melisma_test_support" pipeline)
  # Their threads wait for each other by spinning, which is slow on a shared core.
  set_tests_properties(operator_tests pipeline_tests PROPERTIES PROCESSORS 2)
  melisma_test(io_tests "melisma_io;melisma_test_support" io)
  melisma_test(text_tests melisma_test_support text)
  melisma_test(server_tests "melisma_engine;rapidcheck" server)
  target_sources(server_tests PRIVATE ../apps/serve/form.cpp ../apps/serve/messages.cpp
    ../apps/serve/wyoming_events.cpp)
  melisma_test(capi_tests melisma_shared capi)
  add_subdirectory(toy)

  # Gives clang-tidy their compile commands; each of these is built as a project of its own.
  melisma_sources(fuzz_sources fuzz ../examples)
  add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
  target_link_libraries(fuzz_sources PRIVATE melisma_test_support)
endif()
add_subdirectory(gpu)
if(gpu_drivers AND NOT MELISMA_OPERATORS_ONLY)
  add_subdirectory(pipeline/on_device)
endif()
add_subdirectory(metal)
