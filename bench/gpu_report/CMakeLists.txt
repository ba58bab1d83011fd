# The programs behind scripts/gpu-report.

add_library(gpu_report_models STATIC EXCLUDE_FROM_ALL random_models.cpp understudy.cpp)
target_link_libraries(gpu_report_models PUBLIC melisma_bench melisma_test_support)

add_executable(gpu_report EXCLUDE_FROM_ALL main.cpp recordings.cpp shapes.cpp speakers.cpp)
target_link_libraries(gpu_report PRIVATE gpu_report_models melisma_check)
set_target_properties(gpu_report PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/lib)

add_executable(gpu_report_data EXCLUDE_FROM_ALL make_data.cpp)
target_link_libraries(gpu_report_data PRIVATE melisma_io melisma_test_support)
