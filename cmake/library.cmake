# melisma_shared, which is libmelisma: the C API, and the objects of the static libraries.

add_library(melisma_shared SHARED
  $<TARGET_OBJECTS:melisma_io> $<TARGET_OBJECTS:melisma_engine> $<TARGET_OBJECTS:melisma_ops>)
add_library(melisma::melisma ALIAS melisma_shared)
melisma_add_unit(melisma_shared src/capi)
target_compile_definitions(melisma_shared PRIVATE MELISMA_VERSION="${PROJECT_VERSION}")
target_include_directories(melisma_shared PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${generated_include}>)
target_compile_features(melisma_shared PUBLIC cxx_std_20)
target_link_libraries(melisma_shared PRIVATE melisma_io melisma_private)
# SOVERSION goes up only if the C API breaks old programs.
set_target_properties(melisma_shared PROPERTIES
  OUTPUT_NAME melisma EXPORT_NAME melisma VERSION ${PROJECT_VERSION} SOVERSION 0)

# The standard library's templates stay visible whatever the flags, so the linker keeps only our own
# symbols: the C API, and the functions, members and type information of our namespace.
set(exports melisma_* _ZN7melisma* _ZNK7melisma* _ZT[ISV]N7melisma*)
set(export_file ${PROJECT_BINARY_DIR}/exports.txt)
if(APPLE)
  list(JOIN exports "\n_" patterns)
  file(CONFIGURE OUTPUT ${export_file} CONTENT "_${patterns}\n")
  target_link_options(melisma_shared PRIVATE LINKER:-exported_symbols_list,${export_file})
else()
  list(JOIN exports ";\n" patterns)
  file(CONFIGURE OUTPUT ${export_file} CONTENT "{\nglobal:\n${patterns};\nlocal: *;\n};\n")
  target_link_options(melisma_shared PRIVATE LINKER:--version-script=${export_file})
endif()
set_target_properties(melisma_shared PROPERTIES LINK_DEPENDS ${export_file})
