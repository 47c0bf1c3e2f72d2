# generate_registry(<target> FUNCTION <name> HEADER <header> TYPE <type> NAMESPACE <namespace>
#                   GLOB <pattern>... [FIRST <file>...])
#
# Defines `const std::vector<TYPE>& FUNCTION()`, which HEADER declares, so that nobody keeps a list by
# hand. It has one entry for each function that the matching files define on a line that starts
#
#   TYPE name() {
#
# Such a function must be directly in NAMESPACE, or the link fails. FUNCTION and NAMESPACE are named
# from within `jagbench`. The entries of the FIRST files come first and the rest follow by file name,
# each file's in the order of their definitions.
#
# Static initialisers could do this without CMake, but a linker drops them from a static library, and
# their order is unspecified.
function(generate_registry target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FUNCTION;HEADER;TYPE;NAMESPACE" "GLOB;FIRST")
  file(GLOB files CONFIGURE_DEPENDS ${arg_GLOB})
  list(TRANSFORM arg_FIRST PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
  list(PREPEND files ${arg_FIRST})
  list(REMOVE_DUPLICATES files)
  string(MAKE_C_IDENTIFIER "${arg_FUNCTION}" name)
  set(source "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
  add_custom_command(OUTPUT "${source}"
    COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${source}" "-DFILES=${files}" "-DFUNCTION=${arg_FUNCTION}"
            "-DHEADER=${arg_HEADER}" "-DTYPE=${arg_TYPE}" "-DNAMESPACE=${arg_NAMESPACE}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    DEPENDS ${files} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    COMMENT "Listing ${arg_FUNCTION}"
    VERBATIM)
  target_sources(${target} PRIVATE "${source}")
endfunction()

if(NOT CMAKE_SCRIPT_MODE_FILE)
  return()
endif()

# The rest writes the source, as a script that the build runs.
cmake_policy(VERSION 3.22)
set(declarations "")
set(entries "")
foreach(file IN LISTS FILES)
  file(READ "${file}" text)
  # clang-format takes `foreach` for a macro, and puts a space after it.
  string(REGEX MATCHALL "\n${TYPE} [A-Za-z0-9_]+ ?\\(\\) {" definitions "${text}")
  foreach(definition IN LISTS definitions)
    string(REGEX REPLACE "\n${TYPE} ([A-Za-z0-9_]+).*" "\\1" name "${definition}")
    string(APPEND declarations "${TYPE} ${name}();\n")
    string(APPEND entries "      ${NAMESPACE}::${name}(),\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT "${OUTPUT}" @ONLY CONTENT [[
// Written by cmake/registry.cmake.
#include "@HEADER@"

namespace jagbench {
namespace @NAMESPACE@ {
@declarations@}

const std::vector<@TYPE@>& @FUNCTION@() {
  static const std::vector<@TYPE@> all{
@entries@  };
  return all;
}
}
]])
