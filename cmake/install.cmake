# What `cmake --install` installs, in two components. `operators` is the static operator library
# and the CMake package; `engine` adds libmelisma, its pkg-config file and the program.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/melisma)

# Installs a library with its headers, and the file that imports it: melisma-COMPONENT.cmake.
function(melisma_install_library target component)
  install(TARGETS ${target} EXPORT melisma-${component} COMPONENT ${component}
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT melisma-${component} NAMESPACE melisma:: DESTINATION ${package}
    COMPONENT ${component})
  install(FILES ${ARGN} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/melisma COMPONENT ${component})
endfunction()

set_target_properties(melisma_ops PROPERTIES EXPORT_NAME ops)
target_compile_features(melisma_ops PUBLIC cxx_std_20)
target_link_libraries(melisma_ops PRIVATE $<INSTALL_INTERFACE:fmt::fmt>)
set(operator_headers decoding_ops.h device.h error.h ops.h tensor.h)
list(TRANSFORM operator_headers PREPEND ${PROJECT_SOURCE_DIR}/include/melisma/)
melisma_install_library(melisma_ops operators
  ${operator_headers} ${generated_include}/melisma/export.h)

write_basic_package_version_file(melisma-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/melisma-config.cmake ${PROJECT_BINARY_DIR}/melisma-config-version.cmake
  DESTINATION ${package} COMPONENT operators)
install(FILES LICENSE NOTICE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/melisma COMPONENT operators)
if(MELISMA_OPERATORS_ONLY)
  return()
endif()

file(GLOB engine_headers CONFIGURE_DEPENDS include/melisma/*.h)
list(REMOVE_ITEM engine_headers ${operator_headers})
melisma_install_library(melisma_shared engine ${engine_headers})
install(TARGETS melisma COMPONENT engine)

# Paths are from the file's own folder, so that the installed tree can be moved.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/melisma.pc.in melisma.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/melisma.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT engine)
