# A project of its own, built against an installed melisma; see docs/library.md.
cmake_minimum_required(VERSION 3.25)
project(melisma_examples LANGUAGES C CXX)

find_package(melisma 0.1 REQUIRED)

add_executable(log_mel log_mel.cpp)
target_link_libraries(log_mel PRIVATE melisma::ops)

if(TARGET melisma::melisma)  # It is absent if the operators were installed alone.
  add_executable(transcribe transcribe.c)
  target_link_libraries(transcribe PRIVATE melisma::melisma)

  add_executable(subtitles subtitles.cpp)
  target_link_libraries(subtitles PRIVATE melisma::melisma)
endif()
