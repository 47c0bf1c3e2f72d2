cmake_minimum_required(VERSION 3.22)
project(jagbench VERSION 0.1.0 LANGUAGES CXX)

option(JAGBENCH_TESTS "Build the tests" OFF)
option(JAGBENCH_CUDA "Build the CUDA kernels, if there is an nvcc" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-psabi>")
# Where every CPU has a fused multiply-add, as on Arm, the compiler fuses what it likes. A seed could
# then give other sizes and inputs than on x86. The kernels ask for each fusion that they want.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>)
endif()

include(cmake/build_time.cmake)
include(cmake/layers.cmake)
include(cmake/registry.cmake)
# For precompiling. The lint preset does without, and so finds an include that a file lacks.
set(common_headers <algorithm> <cmath> <fmt/core.h> <functional> <map> <memory> <numeric> <optional>
                   <span> <string> <variant> <vector>)

find_package(fmt 8 REQUIRED)

add_subdirectory(impl)
if(JAGBENCH_CUDA)
  add_subdirectory(impl/kernels/cuda)
endif()
add_subdirectory(suites)
add_subdirectory(harness)
include(cmake/install.cmake)
include(cmake/package.cmake)
if(JAGBENCH_TESTS)
  enable_testing()
  if(CMAKE_CROSSCOMPILING)
    add_subdirectory(suites/tests/emulated)
  else()
    add_subdirectory(suites/tests)
  endif()
endif()
