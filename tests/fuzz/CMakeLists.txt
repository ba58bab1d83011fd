# libFuzzer targets for what reads model files, texts, WAV headers, forms, Wyoming and Retry-After. A project
# of its own, because it needs clang and only a few of the sources; scripts/checks/fuzz builds and runs it.
cmake_minimum_required(VERSION 3.25)
project(melisma_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
add_compile_options(-O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined
                    -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=address,undefined)

find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(ICU REQUIRED IMPORTED_TARGET icu-uc icu-i18n)

include(../../cmake/export.cmake)

set(sources
  core/backend core/tensor io/audio/headers io/audio/input_file io/audio/wav_joiner
  models/parakeet/config models/parakeet/hotwords models/parakeet/pieces
  models/whisper/byte_pairs models/whisper/checkpoint models/whisper/hugging_face
  models/whisper/single_files models/whisper/stock_models models/whisper/tokenizer
  models/whisper/vocabulary_files options/rows options/table options/validate weights/ggml
  weights/model_file weights/model_folder weights/onnx weights/pickle weights/pytorch weights/safetensors
  weights/stored_tensor)
list(TRANSFORM sources REPLACE ".+" "../../src/\\0.cpp")
file(GLOB text_sources CONFIGURE_DEPENDS ../../src/text/*.cpp)
add_library(readers STATIC ${sources} ${text_sources}
  ../support/model_files.cpp ../support/random_model.cpp)
target_include_directories(readers PUBLIC .. ../../include ${generated_include} ../../src)
target_link_libraries(readers PUBLIC fmt::fmt nlohmann_json::nlohmann_json ZLIB::ZLIB
  PkgConfig::LIBZIP PkgConfig::ICU)

add_executable(write_seeds write_seeds.cpp)
target_link_libraries(write_seeds readers)
foreach(target folder form ggml onnx parakeet pytorch retry safetensors script tokenizer transcript vocabulary wav wyoming)
  add_executable(fuzz_${target} ${target}.cpp)
  target_link_libraries(fuzz_${target} readers -fsanitize=fuzzer)
endforeach()
target_sources(fuzz_form PRIVATE ../../apps/serve/form.cpp)
target_sources(fuzz_wyoming PRIVATE ../../apps/serve/messages.cpp ../../apps/serve/wyoming_events.cpp)
target_sources(fuzz_retry PRIVATE ../../src/io/hub/retry.cpp)
target_link_libraries(fuzz_retry CURL::libcurl)
