# What the host must know of the GPU kernels, read from their own source into generated/gpu/:
#
#   kernel_list.h    MELISMA_GPU_KERNELS(X) and MELISMA_CUDA_KERNELS(X), which are
#                    X(family, kernel, parameters) for every KERNEL
#   kernel_params.h  each family's section of parameters
#   families.kernel  an #include of each family
#
# A family is a file <family>.kernel with kernels in it, and the unit in which a driver compiles at
# run time. This is done while configuring, so that the linters need no build.

# Sets `<prefix>_kernels`, `<prefix>_params` and `<prefix>_includes` from a folder of src/backends.
function(melisma_read_kernels prefix folder)
  set(kernel "\n(LONE_)?KERNEL void ([a-z0-9_]+)\\([^{;]*PARAMS\\(([A-Za-z0-9]+)\\)")
  foreach(part IN ITEMS kernels params includes)
    set(${part} "")
  endforeach()
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/backends/${folder}/*.kernel)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  foreach(file IN LISTS files)
    cmake_path(GET file STEM family)
    file(READ ${file} text)
    string(REGEX MATCHALL "${kernel}" signatures "${text}")
    foreach(signature IN LISTS signatures)
      string(REGEX REPLACE "${kernel}" " X(${family}, \\2, \\3)" entry "${signature}")
      string(APPEND kernels "${entry}")
    endforeach()
    if(signatures)
      string(APPEND includes "#include \"backends/${folder}/${family}.kernel\"\n")
    endif()
    if(text MATCHES "// ---- Parameters, which the host sees too ----(.*)// ---- Device code ----")
      string(APPEND params "${CMAKE_MATCH_1}")
    endif()
  endforeach()
  foreach(part IN ITEMS kernels params includes)
    set(${prefix}_${part} "${${part}}" PARENT_SCOPE)
  endforeach()
endfunction()

melisma_read_kernels(portable gpu/kernels)
melisma_read_kernels(cuda cuda)

set(kernels_out ${PROJECT_BINARY_DIR}/generated)
target_include_directories(melisma_private INTERFACE ${kernels_out})
file(CONFIGURE OUTPUT ${kernels_out}/gpu/kernel_list.h @ONLY CONTENT "#pragma once
#define MELISMA_GPU_KERNELS(X)@portable_kernels@
#define MELISMA_CUDA_KERNELS(X)@cuda_kernels@
")
file(CONFIGURE OUTPUT ${kernels_out}/gpu/kernel_params.h @ONLY CONTENT "@portable_params@")
file(CONFIGURE OUTPUT ${kernels_out}/gpu/families.kernel @ONLY CONTENT "@portable_includes@")
