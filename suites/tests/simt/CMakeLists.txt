# The CUDA kernels and their launch code, compiled for the host against the simulator. No part of the
# CUDA Toolkit is needed.
find_package(Boost REQUIRED CONFIG COMPONENTS context)

set(kernels_folder "${PROJECT_SOURCE_DIR}/impl/kernels/cuda")
file(GLOB kernels CONFIGURE_DEPENDS "${kernels_folder}/*.cu")
file(GLOB host_code CONFIGURE_DEPENDS "${kernels_folder}/*.cpp")
file(GLOB test_kernels CONFIGURE_DEPENDS *.cu)
set_source_files_properties(${kernels} ${test_kernels} PROPERTIES LANGUAGE CXX)

add_library(jagbench_simt_settings INTERFACE)
target_include_directories(jagbench_simt_settings INTERFACE .)
target_link_libraries(jagbench_simt_settings INTERFACE jagbench_impl Boost::context)
# Kernels read memory as whatever type suits, as nvcc allows.
target_compile_options(jagbench_simt_settings INTERFACE -fno-strict-aliasing -Wno-unknown-pragmas)

function(add_simt_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PUBLIC jagbench_simt_settings)
  target_compile_options(${name} PRIVATE -O1 ${light_sanitizing})
endfunction()

set(scheduler executor.cpp warp_operations.cpp)
add_simt_objects(jagbench_simt_scheduler ${scheduler})
add_simt_objects(jagbench_simt_host ${host_code} driver.cpp memory.cpp blas.cpp)
generate_registry(jagbench_simt_host FUNCTION cuda::all_kernels HEADER impl/kernels/cuda/kernels.h
  TYPE OpKernels NAMESPACE cuda GLOB "${kernels_folder}/*.cu" "${kernels_folder}/*.cpp")
add_simt_objects(jagbench_simt_kernels ${kernels})
set_source_files_properties(${scheduler} blas.cpp PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS "-O3;-fno-builtin")
target_precompile_headers(jagbench_simt_host PRIVATE ${common_headers})
target_precompile_headers(jagbench_simt_kernels REUSE_FROM jagbench_simt_host)
compile_by_folder(jagbench_simt_host "/blas\\.cpp$")
set(simulator jagbench_simt_scheduler jagbench_simt_host jagbench_simt_kernels)

add_library(jagbench_cuda_sim MODULE)
target_link_libraries(jagbench_cuda_sim PRIVATE ${simulator})
target_link_options(jagbench_cuda_sim PRIVATE LINKER:--as-needed)

file(GLOB tests CONFIGURE_DEPENDS *_test.cpp)
list(FILTER tests EXCLUDE REGEX "/races_test\\.cpp$")
add_test_program(jagbench_simt_tests ${tests} ${test_kernels})
target_link_libraries(jagbench_simt_tests PRIVATE ${simulator})
target_compile_options(jagbench_simt_tests PRIVATE -O0)
compile_by_folder(jagbench_simt_tests "\\.cu$")

# One program cannot have both sanitizers.
if(NOT CMAKE_BUILD_TYPE STREQUAL "Sanitize")
  add_simt_objects(jagbench_race_scheduler ${scheduler})
  target_compile_definitions(jagbench_race_scheduler PRIVATE JAGBENCH_SIMT_RACES)
  add_simt_objects(jagbench_race_kernels ${kernels})
  target_compile_options(jagbench_race_kernels PRIVATE -fsanitize=thread)
  target_precompile_headers(jagbench_race_kernels PRIVATE ${common_headers})
  set_target_properties(jagbench_race_scheduler jagbench_race_kernels PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_test_program(jagbench_race_tests races_test.cpp)
  target_link_libraries(jagbench_race_tests PRIVATE jagbench_race_scheduler jagbench_simt_host jagbench_race_kernels)
  target_link_options(jagbench_race_tests PRIVATE -fsanitize=thread)
endif()
