# enforce_layers(<target> <folder>... [APART <folder>...])
#
# Fails the build of <target> if a source file under the calling folder includes a file from a later
# layer, or lies in no layer. The folders are layers, lowest first, named from the repository's root.
# A file belongs to the deepest listed folder that holds it. A layer outside the calling folder is
# not read, so listing it last only forbids including it. A file in no layer may be included freely.
#
# No file under one of the APART folders may include a file under another, whatever their order.
#
#   enforce_layers(app app/model app/server app/client/net app/client/ui APART app/server app/client)
function(enforce_layers target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" APART)
  foreach(folder IN LISTS arg_UNPARSED_ARGUMENTS arg_APART)
    if(NOT IS_DIRECTORY "${PROJECT_SOURCE_DIR}/${folder}")
      message(FATAL_ERROR "enforce_layers: there is no folder ${folder}")
    endif()
  endforeach()
  file(GLOB_RECURSE files CONFIGURE_DEPENDS *.h *.cpp *.cuh *.cu)
  set(stamp "${CMAKE_CURRENT_BINARY_DIR}/${target}_layers.checked")
  add_custom_command(OUTPUT "${stamp}"
    COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DFILES=${files}"
            "-DLAYERS=${arg_UNPARSED_ARGUMENTS}" "-DAPART=${arg_APART}" -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    COMMAND "${CMAKE_COMMAND}" -E touch "${stamp}"
    DEPENDS ${files} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    COMMENT "Checking the layers of ${target}"
    VERBATIM)
  add_custom_target(${target}_layers DEPENDS "${stamp}")
  add_dependencies(${target} ${target}_layers)
endfunction()

if(NOT CMAKE_SCRIPT_MODE_FILE)
  return()
endif()

# The rest is the check itself, which the build runs as a script.
cmake_policy(VERSION 3.22)

# The position in `folders` of the deepest one that holds `path`, or -1.
function(find_folder folders path result)
  set(position -1)
  while(position EQUAL -1 AND path MATCHES "^(.+)/")
    set(path "${CMAKE_MATCH_1}")
    list(FIND folders "${path}" position)
  endwhile()
  set(${result} ${position} PARENT_SCOPE)
endfunction()

set(directive "^[ \t]*#[ \t]*include[ \t]*[\"<]([^\">]+)[\">]")
set(faults "")
foreach(file IN LISTS FILES)
  file(STRINGS "${file}" lines REGEX "${directive}")
  cmake_path(RELATIVE_PATH file BASE_DIRECTORY "${ROOT}")
  cmake_path(GET file PARENT_PATH folder)
  find_folder("${LAYERS}" "${file}" own_layer)
  find_folder("${APART}" "${file}" own_side)
  if(own_layer EQUAL -1)
    string(APPEND faults "  ${file} is in no layer\n")
    continue()
  endif()
  list(FILTER lines INCLUDE REGEX "${directive}")
  list(TRANSFORM lines REPLACE "${directive}.*" "\\1")
  foreach(included IN LISTS lines)
    if(EXISTS "${ROOT}/${folder}/${included}")
      cmake_path(SET included NORMALIZE "${folder}/${included}")
    endif()
    find_folder("${LAYERS}" "${included}" layer)
    find_folder("${APART}" "${included}" side)
    if(own_side GREATER -1 AND side GREATER -1 AND NOT side EQUAL own_side)
      string(APPEND faults "  ${file} includes ${included}, but their folders must stay apart\n")
    elseif(layer GREATER own_layer)
      string(APPEND faults "  ${file} includes ${included}, which is in a later layer\n")
    endif()
  endforeach()
endforeach()
if(faults)
  list(JOIN LAYERS ", " order)
  message(FATAL_ERROR "${faults}The layers, lowest first, are ${order}.")
endif()
