# libFuzzer targets for what reads model files, WAV headers, forms and Retry-After. A project of its
# own, because it needs clang and only a few of the sources; scripts/checks/fuzz builds and runs it.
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
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(ICU REQUIRED IMPORTED_TARGET icu-uc)

set(sources
  core/backend core/tensor io/audio/headers io/audio/input_file io/audio/wav_joiner
  model/byte_pairs model/checkpoint model/ggml model/hugging_face
  model/languages model/model_file model/safetensors model/stock_models model/stored_tensor
  model/tokenizer model/utf8 model/vocabulary text/language_tag)
list(TRANSFORM sources REPLACE ".+" "../../src/\\0.cpp")
add_library(readers STATIC ${sources} ../support/model_files.cpp ../support/random_model.cpp)
target_include_directories(readers PUBLIC .. ../../include ../../src)
target_link_libraries(readers PUBLIC fmt::fmt nlohmann_json::nlohmann_json ZLIB::ZLIB
  PkgConfig::PCRE2 PkgConfig::ICU)

add_executable(write_seeds write_seeds.cpp)
target_link_libraries(write_seeds readers)
foreach(target folder form ggml retry safetensors tokenizer vocabulary wav)
  add_executable(fuzz_${target} ${target}.cpp)
  target_link_libraries(fuzz_${target} readers -fsanitize=fuzzer)
endforeach()
target_sources(fuzz_form PRIVATE ../../apps/serve/form.cpp ../../src/core/strip.cpp)
target_sources(fuzz_retry PRIVATE ../../src/io/hub/retry.cpp)
target_link_libraries(fuzz_retry CURL::libcurl)
