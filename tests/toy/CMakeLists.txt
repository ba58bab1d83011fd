# The program and the stream's tests, with one more family of models. The list of families is
# compiled again, so the linker leaves the library's own out.
add_library(toy_family OBJECT toy.cpp ${PROJECT_SOURCE_DIR}/src/models/model.cpp)
target_include_directories(toy_family BEFORE PRIVATE .)
target_link_libraries(toy_family PRIVATE melisma_private)

add_executable(melisma_toy $<TARGET_OBJECTS:melisma>)
set_target_properties(melisma_toy PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(melisma_toy PRIVATE toy_family $<TARGET_PROPERTY:melisma,LINK_LIBRARIES>)

melisma_test(stream_tests "toy_family;melisma_io" stream)
