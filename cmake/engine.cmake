# melisma_engine (text, weights, layers, models, pipeline) and melisma_io (audio files, the hub).

find_package(PkgConfig REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(ZLIB 1.2 REQUIRED)
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip>=1.7)
if(APPLE)  # Homebrew keeps ICU out of the usual folders.
  list(APPEND CMAKE_PREFIX_PATH /opt/homebrew/opt/icu4c /usr/local/opt/icu4c)
endif()
pkg_check_modules(ICU REQUIRED IMPORTED_TARGET icu-uc>=72 icu-i18n>=72)

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

file(GLOB families CONFIGURE_DEPENDS src/models/*)
list(FILTER families EXCLUDE REGEX "\\.[a-z]+$|/bench$")
add_library(melisma_engine STATIC)
melisma_add_unit(melisma_engine src/text src/options)
melisma_add_unit(melisma_engine src/weights)
melisma_add_unit(melisma_engine src/pipeline src/models src/nn)
foreach(family IN LISTS families)
  melisma_add_unit(melisma_engine ${family})
endforeach()
# It holds the list of families, which a test links a longer one in place of.
set_source_files_properties(src/models/model.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(melisma_engine PRIVATE MELISMA_VERSION="${PROJECT_VERSION}")
target_link_libraries(melisma_engine
  PUBLIC melisma_ops
  PRIVATE melisma_private nlohmann_json::nlohmann_json ZLIB::ZLIB PkgConfig::LIBZIP PkgConfig::ICU)
target_include_directories(melisma_engine SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})

set(MELISMA_SILERO_WEIGHTS "" CACHE FILEPATH "silero_vad_16k.safetensors, if pip is not to fetch it")
set(silero ${PROJECT_BINARY_DIR}/silero_vad_16k.safetensors)
add_custom_command(OUTPUT ${silero}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${silero} -DGIVEN=${MELISMA_SILERO_WEIGHTS}
          -P ${PROJECT_SOURCE_DIR}/cmake/silero.cmake
  DEPENDS cmake/silero.cmake VERBATIM)
set_source_files_properties(src/models/silero/weights.cpp PROPERTIES
  OBJECT_DEPENDS ${silero} COMPILE_DEFINITIONS MELISMA_SILERO_FILE="${silero}")

find_package(CURL 7.88 REQUIRED)
find_package(OpenSSL 3.0 REQUIRED COMPONENTS Crypto)
pkg_check_modules(FFMPEG REQUIRED IMPORTED_TARGET  # FFmpeg 5.1
  libavformat>=59.27 libavcodec>=59.37 libswresample>=4.7 libavutil>=57.28)

add_library(melisma_io STATIC)
melisma_add_unit(melisma_io src/io/audio)
melisma_add_unit(melisma_io src/io src/io/hub)
target_link_libraries(melisma_io
  PUBLIC melisma_engine
  PRIVATE melisma_private PkgConfig::FFMPEG CURL::libcurl OpenSSL::Crypto PkgConfig::ICU
          ${CMAKE_DL_LIBS})
