# The Metal back end. On a Mac it joins gpu_drivers; elsewhere tests/metal builds it on a double.

option(MELISMA_METAL "Build the Metal back end" ${APPLE})
set(MELISMA_METAL_CPP "" CACHE PATH "A folder with Apple's metal-cpp, if pip is not to fetch it")

# Sets `variable` to a folder with metal-cpp (Apache licence 2.0) for macOS 26. It comes from
# Apple's wheel mlx-metal, which pip downloads, and of which nothing else is used.
function(melisma_metal_cpp variable)
  set(version 0.32.5)
  set(platform macosx_14_0_arm64)
  set(expected_hash c662c3543b9c5da2cbe121269cdf099d14447a48dac2d4d3e96965df3629c787)
  set(member mlx/include/metal_cpp)
  set(folder ${PROJECT_BINARY_DIR}/metal-cpp-${version})
  if(MELISMA_METAL_CPP)
    set(${variable} ${MELISMA_METAL_CPP} PARENT_SCOPE)
    return()
  endif()
  set(${variable} ${folder} PARENT_SCOPE)
  if(EXISTS ${folder})
    return()
  endif()

  set(work ${folder}.download)
  execute_process(
    COMMAND python3 -m pip download --quiet --no-deps --only-binary :all: --platform ${platform}
            --python-version 3.12 --dest ${work} mlx-metal==${version}
    RESULT_VARIABLE failure)
  if(failure)
    message(FATAL_ERROR "pip could not download mlx-metal ${version}. Install pip, or configure "
                        "with -DMELISMA_METAL_CPP=<a folder with Apple's metal-cpp>.")
  endif()
  set(wheel ${work}/mlx_metal-${version}-py3-none-${platform}.whl)
  file(SHA256 ${wheel} hash)
  if(NOT hash STREQUAL expected_hash)
    message(FATAL_ERROR "${wheel} is not the wheel that was expected: its SHA-256 is ${hash}")
  endif()
  file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${work} PATTERNS ${member})
  file(RENAME ${work}/${member} ${folder})
  file(REMOVE_RECURSE ${work})
endfunction()

# It defines metal-cpp's tables, which it cannot once another file has included their headers.
set(metal_tables ${PROJECT_SOURCE_DIR}/src/backends/metal/metal_driver.cpp)
set_property(SOURCE ${metal_tables} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

if(MELISMA_METAL AND NOT APPLE)
  message(FATAL_ERROR "MELISMA_METAL needs macOS")
elseif(MELISMA_METAL)
  list(APPEND gpu_drivers metal)
  melisma_metal_cpp(metal_cpp)
  target_include_directories(melisma_ops SYSTEM PRIVATE ${metal_cpp})
  target_link_libraries(melisma_ops PRIVATE "-framework Foundation" "-framework Metal")
endif()
