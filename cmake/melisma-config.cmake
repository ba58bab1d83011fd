# What find_package(melisma) reads. It gives melisma::ops and, unless the operators were installed
# alone, melisma::melisma.
include(CMakeFindDependencyMacro)
include(${CMAKE_CURRENT_LIST_DIR}/melisma-engine.cmake OPTIONAL)

# melisma::ops is static, so its user links what it uses. A user of melisma::melisma needs neither.
if(TARGET melisma::melisma)
  find_package(fmt QUIET)
  find_package(Threads QUIET)
else()
  find_dependency(fmt)
  find_dependency(Threads)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/melisma-operators.cmake)
