# The program, build/melisma.

find_package(CLI11 2.1 REQUIRED)
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.75)
find_path(WSLAY_INCLUDE_DIR wslay/wslay.h REQUIRED)
find_library(WSLAY_LIBRARY wslay REQUIRED)

add_executable(melisma)
melisma_add_unit(melisma apps src/models/bench)
melisma_add_unit(melisma apps/serve)
target_compile_definitions(melisma PRIVATE MELISMA_VERSION="${PROJECT_VERSION}")
target_link_libraries(melisma
  PRIVATE melisma_bench melisma_check melisma_io melisma_private CLI11::CLI11 Threads::Threads
          nlohmann_json::nlohmann_json PkgConfig::MICROHTTPD OpenSSL::Crypto ${WSLAY_LIBRARY})
target_include_directories(melisma SYSTEM PRIVATE ${WSLAY_INCLUDE_DIR})

# The server's page, with its style and script inside it, as one string literal.
foreach(part IN ITEMS page.css page.js captions.js speakers.js page.html)
  set(file ${PROJECT_SOURCE_DIR}/apps/serve/${part})
  string(REPLACE . _ variable ${part})
  file(READ ${file} ${variable})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
string(CONFIGURE "${page_html}" page @ONLY)
file(CONFIGURE OUTPUT serve/page.inc CONTENT [[R"page(@page@)page"]] @ONLY)
target_include_directories(melisma PRIVATE ${PROJECT_BINARY_DIR}/serve)
