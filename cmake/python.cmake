# The Python package. The target melisma_python leaves it in python/ of the build folder, ready for
# PYTHONPATH; the install component `python` is what a wheel holds beside the package's sources.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(melisma_python NB_SUPPRESS_WARNINGS PROTECT_STACK)
melisma_add_unit(melisma_python python/native)
set(package ${PROJECT_BINARY_DIR}/python/melisma)
set_target_properties(melisma_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
target_compile_definitions(melisma_python PRIVATE MELISMA_VERSION="${PROJECT_VERSION}")
target_link_libraries(melisma_python PRIVATE melisma_io melisma_private Threads::Threads)
if(NOT APPLE)
  # Another copy of the engine in the process, such as the C library's, must not mix with this one.
  target_link_options(melisma_python PRIVATE LINKER:--exclude-libs,ALL)
endif()

file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/python/melisma python/melisma/*)
list(REMOVE_ITEM entries __pycache__)
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/melisma/${entry} ${package}/${entry} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS melisma_python LIBRARY DESTINATION melisma COMPONENT python)
  install(TARGETS melisma RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
endif()
