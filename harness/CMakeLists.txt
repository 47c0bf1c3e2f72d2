find_package(benchmark 1.6 REQUIRED)
find_package(Threads REQUIRED)
find_package(CLI11 2 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nlohmann_json 3.10 REQUIRED)
# Only Boost's headers are used, and some installations of them have no CMake package.
find_path(JAGBENCH_BOOST_INCLUDE_DIR boost/math/distributions/normal.hpp REQUIRED)

set(build_info "${CMAKE_CURRENT_BINARY_DIR}/build_info.cpp")
add_custom_target(jagbench_build_info
  COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${build_info}" "-DVERSION=${PROJECT_VERSION}"
          "-DCOMPILER=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
          "-DTYPE=$<CONFIG>"
          -P "${PROJECT_SOURCE_DIR}/cmake/build_info.cmake"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  BYPRODUCTS "${build_info}"
  COMMENT "Noting the commit"
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(cli/main|worker/python_host)\\.cpp$")
add_library(jagbench_harness STATIC ${sources} "${build_info}")
target_include_directories(jagbench_harness SYSTEM PRIVATE "${JAGBENCH_BOOST_INCLUDE_DIR}")
target_link_libraries(jagbench_harness
  PUBLIC jagbench_suites nlohmann_json::nlohmann_json
  PRIVATE benchmark::benchmark CLI11::CLI11 Eigen3::Eigen Threads::Threads)
# glibc has its own, but a conda environment's header names GNU libiconv's functions.
find_package(Iconv)
if(Iconv_FOUND AND NOT Iconv_IS_BUILT_IN)
  target_link_libraries(jagbench_harness PRIVATE ${Iconv_LIBRARIES})
endif()
target_precompile_headers(jagbench_harness PRIVATE ${common_headers} <nlohmann/json.hpp>)
# `advise` fits this after every batch that it times, out of its budget.
set_source_files_properties(supervisor/advise/cost_model.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -O2)
compile_by_folder(jagbench_harness "/cost_model\\.cpp$")
set(supervisor workers sizes plan results analysis check run regression advise slurm)
list(TRANSFORM supervisor PREPEND harness/supervisor/)
enforce_layers(jagbench_harness harness/model/text harness/model
  harness/worker/check harness/worker/plugins harness/worker/measure harness/worker
  ${supervisor} harness/cli
  APART harness/worker harness/supervisor)
# Nothing here is inside the clock but one call, and JSON compiles much faster this way.
target_compile_options(jagbench_harness PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(jagbench cli/main.cpp)
target_link_libraries(jagbench PRIVATE jagbench_harness)

add_library(jagbench_python_host MODULE EXCLUDE_FROM_ALL worker/python_host.cpp)
target_link_libraries(jagbench_python_host PRIVATE jagbench_harness)
# python_host.cpp says why it has its own calloc.
target_link_options(jagbench_python_host PRIVATE LINKER:--as-needed LINKER:--wrap=calloc)
# A plain interpreter cannot load a sanitized module.
if(NOT CMAKE_BUILD_TYPE STREQUAL "Sanitize")
  add_dependencies(jagbench jagbench_python_host)
endif()

# Python workers find their package by its place beside the binary. In a wheel it is around it.
file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/impl"
     "${PROJECT_SOURCE_DIR}/impl/python/jagbench/*.py")
if(NOT SKBUILD)
  foreach(file IN LISTS python_files)
    configure_file("${PROJECT_SOURCE_DIR}/impl/${file}" "${PROJECT_BINARY_DIR}/share/jagbench/${file}" COPYONLY)
  endforeach()
endif()

file(GLOB schemas CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/schemas/*.json")

# `jagbench report` finds the Python package by its place beside the binary.
file(GLOB_RECURSE report_files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
     "${PROJECT_SOURCE_DIR}/reports/*.py" "${PROJECT_SOURCE_DIR}/reports/*.html"
     "${PROJECT_SOURCE_DIR}/reports/*.css" "${PROJECT_SOURCE_DIR}/reports/*.js"
     "${PROJECT_SOURCE_DIR}/reports/*.txt")
foreach(file IN LISTS report_files schemas)
  configure_file("${PROJECT_SOURCE_DIR}/${file}" "${PROJECT_BINARY_DIR}/share/jagbench/${file}" COPYONLY)
endforeach()
