# The GPU back ends of melisma_ops. Each needs only headers and a compiler here: the vendor's
# library is loaded when a device is first asked for.

if(CMAKE_CROSSCOMPILING)
  set(gpu_default OFF)
else()
  set(gpu_default ON)
endif()
option(MELISMA_OPENCL "Build the OpenCL back end if its headers are found" ${gpu_default})
option(MELISMA_CUDA "Build the CUDA back end if the toolkit is found" ${gpu_default})

include(cmake/kernel_lists.cmake)

set(gpu_drivers)
if(MELISMA_OPENCL)
  find_path(OpenCL_INCLUDE_DIR CL/cl.h)
  if(OpenCL_INCLUDE_DIR)
    list(APPEND gpu_drivers opencl)
  endif()
endif()
if(MELISMA_CUDA)
  find_package(CUDAToolkit 12.0 QUIET)
  if(CUDAToolkit_FOUND)
    list(APPEND gpu_drivers cuda)
  endif()
endif()
include(cmake/metal.cmake)
message(STATUS "GPU back ends: ${gpu_drivers}")
if(NOT gpu_drivers)
  return()
endif()

set(backends ${PROJECT_SOURCE_DIR}/src/backends)
file(GLOB dialect_files CONFIGURE_DEPENDS ${backends}/gpu/kernels/* ${backends}/*/*.kernel)

add_custom_command(OUTPUT ${kernels_out}/embedded_text.cpp
  COMMAND ${CMAKE_COMMAND} -DBASE=${backends} "-DFILES=${dialect_files}"
    -DOUTPUT=${kernels_out}/embedded_text.cpp -P ${PROJECT_SOURCE_DIR}/cmake/embed_text.cmake
  DEPENDS ${dialect_files} ${PROJECT_SOURCE_DIR}/cmake/embed_text.cmake
  VERBATIM)

foreach(folder IN ITEMS gpu ${gpu_drivers})
  melisma_add_unit(melisma_ops ${backends}/${folder})
  string(TOUPPER ${folder} FOLDER)
  set_property(SOURCE ${backends}/devices.cpp APPEND PROPERTY COMPILE_DEFINITIONS MELISMA_HAS_${FOLDER})
endforeach()
target_sources(melisma_ops PRIVATE ${kernels_out}/embedded_text.cpp)
target_link_libraries(melisma_ops PRIVATE ${CMAKE_DL_LIBS})

if(opencl IN_LIST gpu_drivers)
  target_include_directories(melisma_ops SYSTEM PRIVATE ${OpenCL_INCLUDE_DIR})
endif()

if(cuda IN_LIST gpu_drivers)
  set(MELISMA_CUDA_ARCHITECTURES found CACHE STRING
    "Cards to compile machine code for: found, all, or a list such as 86;120")
  set(architectures ${MELISMA_CUDA_ARCHITECTURES})
  if(architectures STREQUAL all)  # Each also runs on the later ones of its major version.
    set(architectures 75 80 90 100 120)
  elseif(architectures STREQUAL found)
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
      OUTPUT_VARIABLE cards ERROR_QUIET)
    string(REGEX MATCHALL "[0-9]+\\.[0-9]\n" cards "${cards}")
    string(REGEX REPLACE "[.\n]" "" architectures "${cards}")
    if(NOT architectures)
      set(architectures 90)
    endif()
  endif()
  # The driver compiles the PTX for any other card. A toolkit leaves to it those that it does not know.
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-code OUTPUT_VARIABLE known_codes)
  set(targets -gencode=arch=compute_75,code=compute_75 -gencode=arch=compute_80,code=compute_80)
  foreach(architecture IN LISTS architectures)
    if(architecture GREATER_EQUAL 75 AND known_codes MATCHES "sm_${architecture}\n")
      set(language 80)
      if(architecture LESS 80)
        set(language 75)
      endif()
      list(APPEND targets -gencode=arch=compute_${language},code=sm_${architecture})
    endif()
  endforeach()
  # A kernel that spills registers fails a build with tests. It is only a warning for a user, and for
  # cards that were found, since some toolkits spill a few bytes on some of them.
  set(strict_flags -Werror=all-warnings -Xptxas=--warning-as-error)
  if(NOT MELISMA_TESTS OR cards)
    set(strict_flags)
  endif()
  find_program(CUDA_BIN2C bin2c HINTS ${CUDAToolkit_ROOT}/bin ${CUDAToolkit_BIN_DIR} REQUIRED)
  add_custom_command(OUTPUT ${kernels_out}/cuda_kernels.c
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --fatbin -std=c++17 -I${PROJECT_SOURCE_DIR}/src -I.
      ${targets} --fmad=false
      -Xptxas=--warn-on-spills ${strict_flags}
      ${backends}/cuda/kernels.cu -o kernels.fatbin
    COMMAND ${CUDA_BIN2C} --const --type longlong --name melisma_cuda_kernels
      kernels.fatbin > cuda_kernels.c
    DEPENDS ${dialect_files} ${backends}/cuda/kernels.cu ${backends}/cuda/constants.h
    WORKING_DIRECTORY ${kernels_out}
    COMMENT "Compiling the CUDA kernels"
    VERBATIM)
  target_sources(melisma_ops PRIVATE ${kernels_out}/cuda_kernels.c)
  target_include_directories(melisma_ops SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()
