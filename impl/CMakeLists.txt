find_package(hwy 1.0 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_path(JAGBENCH_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/impl/(kernels/cuda|python)/")
add_library(jagbench_impl STATIC ${sources})
target_compile_features(jagbench_impl PUBLIC cxx_std_20)
target_include_directories(jagbench_impl PUBLIC "${PROJECT_SOURCE_DIR}")
target_include_directories(jagbench_impl SYSTEM PUBLIC "${JAGBENCH_DLPACK_INCLUDE_DIR}")
target_link_libraries(jagbench_impl PUBLIC fmt::fmt PRIVATE hwy::hwy OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
target_precompile_headers(jagbench_impl PRIVATE ${common_headers})
# Highway compiles a kernel by including its file again.
compile_by_folder(jagbench_impl "/impl/kernels/cpu/")
enforce_layers(jagbench_impl
  impl/core impl/sampling impl/ops impl/kernels impl/kernels/cpu impl/kernels/cuda impl/backends impl/plugins impl/python
  suites harness
  APART impl/kernels/cpu impl/kernels/cuda)

# FIRST only sets the order of listings and tables. A new file needs no mention here.
generate_registry(jagbench_impl FUNCTION op_definitions HEADER impl/ops/op.h TYPE Op NAMESPACE ops
  GLOB ops/*.cpp
  FIRST ops/pointwise.cpp ops/binary.cpp ops/reduce.cpp ops/cumsum.cpp ops/softmax.cpp ops/layer_norm.cpp
        ops/rope.cpp ops/causal_conv1d.cpp ops/linear.cpp ops/bmm.cpp ops/attention.cpp ops/encoder_layer.cpp
        ops/decoder_layer.cpp ops/expert_mlp.cpp ops/embedding_bag.cpp
        ops/cross_entropy.cpp ops/lstm.cpp ops/images.cpp ops/conv2d.cpp ops/adamw.cpp ops/l2_norm.cpp
        ops/to_padded.cpp ops/from_padded.cpp ops/cat.cpp ops/cast.cpp ops/transfer.cpp)
generate_registry(jagbench_impl FUNCTION builtin_backends HEADER impl/backends/backend.h TYPE Backend
  NAMESPACE strategies GLOB backends/*.cpp
  FIRST backends/padded.cpp backends/loop.cpp backends/foreach.cpp backends/jagged.cpp)
generate_registry(jagbench_impl FUNCTION cpu::all_kernels HEADER impl/kernels/kernel.h TYPE OpKernels
  NAMESPACE cpu GLOB kernels/cpu/*.cpp)
# Without optimisation, GCC 12 cannot compile some of Highway's AVX-512.
target_compile_options(jagbench_impl PRIVATE -fno-math-errno $<$<CONFIG:Sanitize,Debug>:-O1>)

# Kernels are compiled for AVX-512, AVX2 or NEON, and for the compiler's baseline. Highway's other
# targets would multiply the build time, and its scalable ones cannot be kept in arrays.
set(targets "HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR")
# Sanitized, AVX-512 takes longer to test than the rest together.
if(NOT CMAKE_BUILD_TYPE STREQUAL "Sanitize")
  string(PREPEND targets "HWY_AVX3|")
endif()
target_compile_definitions(jagbench_impl PRIVATE "HWY_DISABLED_TARGETS=(~(${targets}))")

# On x86, GCC leaves independent chains of arithmetic one after another, and a polynomial's is too
# long for the CPU to overlap with the next by itself.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set_source_files_properties(kernels/cpu/pointwise.cpp kernels/cpu/softmax.cpp
    kernels/cpu/attention_scores.cpp kernels/cpu/cross_entropy.cpp kernels/cpu/lstm_cell.cpp
    PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS "-fschedule-insns;-fsched-pressure")
endif()

if(CMAKE_BUILD_TYPE STREQUAL "Sanitize")
  file(GLOB kernels kernels/cpu/*.cpp)
  set_source_files_properties(${kernels} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  # Every instruction set has the same source, so one will do.
  set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS
    ${light_sanitizing} -march=native -DHWY_COMPILE_ONLY_STATIC)
endif()
