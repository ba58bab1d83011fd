# melisma_bench: what a device can do at best, and how near each operator comes.
add_library(melisma_bench STATIC)
melisma_add_unit(melisma_bench src/bench)
target_compile_options(melisma_bench PRIVATE -O1)
target_link_libraries(melisma_bench PUBLIC melisma_ops PRIVATE melisma_private)
