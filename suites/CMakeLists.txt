find_package(Eigen3 REQUIRED NO_MODULE)

# Writes the source of `function`, declared in embedded.h, from the files that match `pattern`.
function(embed_files function pattern)
  file(GLOB files CONFIGURE_DEPENDS ${pattern})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(entries "")
  foreach(file IN LISTS files)
    get_filename_component(name "${file}" NAME_WE)
    file(READ "${file}" text)
    string(APPEND entries "    {\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${function}.cpp @ONLY CONTENT [[
#include "suites/embedded.h"
const std::vector<jagbench::EmbeddedFile>& jagbench::@function@() {
  static const std::vector<EmbeddedFile> files{
@entries@  };
  return files;
}
]])
  target_sources(jagbench_suites PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp")
endfunction()

file(GLOB sources CONFIGURE_DEPENDS reference/*.cpp cases/*.cpp)
add_library(jagbench_suites STATIC ${sources})
target_link_libraries(jagbench_suites PUBLIC jagbench_impl PRIVATE Eigen3::Eigen)
target_precompile_headers(jagbench_suites PRIVATE ${common_headers} <Eigen/Core>)
target_compile_options(jagbench_suites PRIVATE $<$<CONFIG:Release>:-O2> $<$<CONFIG:Sanitize>:-O1> ${light_sanitizing})
generate_registry(jagbench_suites FUNCTION builtin_references HEADER suites/reference/reference.h
  TYPE Reference NAMESPACE references GLOB reference/*.cpp)
embed_files(embedded_workloads workloads/*.csv)
embed_files(embedded_sweeps sweeps/*.json)
