# melisma_check: the table of operator cases. Its time goes to references, which -O1 serves well.
add_library(melisma_check STATIC)
melisma_add_unit(melisma_check src/check)
target_compile_options(melisma_check PRIVATE -O1)
target_link_libraries(melisma_check PUBLIC melisma_ops PRIVATE melisma_private)

add_executable(operator_check EXCLUDE_FROM_ALL tests/check/main.cpp)
target_link_libraries(operator_check PRIVATE melisma_check melisma_private)

# The kernels of instruction sets that the machine may lack; see tests/check/twin_intrinsics.h.
foreach(isa avx_vnni avx512_vnni)
  string(TOUPPER ${isa} ISA)
  add_executable(twin_check_${isa} EXCLUDE_FROM_ALL tests/check/twin_main.cpp)
  melisma_add_unit(twin_check_${isa} src/backends/cpu/kernels)
  target_compile_definitions(twin_check_${isa} PRIVATE MELISMA_ISA=twin MELISMA_ISA_${ISA})
  target_compile_options(twin_check_${isa} PRIVATE
    -O1 -Wno-psabi -include ${PROJECT_SOURCE_DIR}/tests/check/twin_intrinsics.h)
  target_link_libraries(twin_check_${isa} PRIVATE melisma_check melisma_private)
  set_target_properties(twin_check_${isa} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endforeach()
