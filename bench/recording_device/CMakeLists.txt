# The programs behind scripts/device-idle.

set(folder ${PROJECT_BINARY_DIR}/recording-device)
add_library(recording_device SHARED EXCLUDE_FROM_ALL cublaslt.cpp driver.cpp kernels.cpp timeline.cpp)
set_target_properties(recording_device PROPERTIES
  CXX_VISIBILITY_PRESET default OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${folder})
target_include_directories(recording_device PRIVATE ${PROJECT_SOURCE_DIR}/src ${kernels_out})
target_include_directories(recording_device SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_options(recording_device PRIVATE -Wl,-Bsymbolic)
file(MAKE_DIRECTORY ${folder})
foreach(lt_file IN ITEMS libcublasLt.so.12 libcublasLt.so.13)
  file(CREATE_LINK libcuda.so.1 ${folder}/${lt_file} SYMBOLIC)
endforeach()

add_executable(device_idle EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(device_idle PRIVATE gpu_report_models melisma_io ${CMAKE_DL_LIBS})
add_dependencies(device_idle recording_device)
