# cmake -DCLANG=PROGRAM -DFLAGS=LIST -DROOT=FOLDER -DGENERATED=FOLDER -P planted_type_errors.cmake
# The build compiles the driver against metal-cpp. This shows that a wrong call would stop it.

file(READ ${ROOT}/src/backends/metal/command_stream.cpp source)
set(complaints)
macro(plant right wrong complaint)
  string(REPLACE "${right}" "${wrong}" source "${source}")
  list(APPEND complaints "${complaint}")
endmacro()

plant("setBuffer(buffer, 0" "setBuffer(buffer->contents(), 0"
  "no matching member function for call to 'setBuffer'")
plant("MTL::Size(dispatch.groups, 1, 1)" "dispatch.groups"
  "no matching member function for call to 'dispatchThreadgroups'")
plant("endEncoding" "finishEncoding" "no member named 'finishEncoding'")

file(WRITE planted.cpp "${source}")
execute_process(
  COMMAND ${CLANG} -std=c++20 -fsyntax-only ${FLAGS} -I${ROOT}/include -I${ROOT}/src
    -I${GENERATED} planted.cpp
  ERROR_VARIABLE messages)
foreach(complaint IN LISTS complaints)
  if(NOT messages MATCHES "error: ${complaint}")
    message(FATAL_ERROR "Expected \"${complaint}\", got:\n${messages}")
  endif()
endforeach()
