# Writes melisma/export.h, with MELISMA_EXPORT, into the folder `generated_include`.
include(GenerateExportHeader)

# The macro would be empty for a static library, but the objects of ours make libmelisma too. So it
# is generated for a target that is not static, and that has nothing to compile.
add_library(melisma_export OBJECT ${CMAKE_CURRENT_LIST_DIR}/../include/melisma/error.h)
set_target_properties(melisma_export PROPERTIES LINKER_LANGUAGE CXX)
set(generated_include ${PROJECT_BINARY_DIR}/include)
generate_export_header(melisma_export
  BASE_NAME melisma EXPORT_FILE_NAME ${generated_include}/melisma/export.h)
