# What keeps builds short.

# Compiles the sources in each folder of `target` as one, but for those that match the optional
# pattern. Most of a small file's time goes on templates that its neighbours instantiate too.
# Names in anonymous namespaces must therefore differ within a folder.
# CMake's own unity files name their sources by absolute paths, so no two clones would share objects.
function(compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  set(groups "")
  foreach(source IN LISTS sources)
    get_filename_component(source "${source}" ABSOLUTE)
    cmake_path(IS_PREFIX CMAKE_CURRENT_BINARY_DIR "${source}" generated)
    if(generated OR (ARGC GREATER 1 AND source MATCHES "${ARGV1}"))
      continue()
    endif()
    set_source_files_properties("${source}" PROPERTIES HEADER_FILE_ONLY ON)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "${folder}" group)
    list(APPEND groups ${group})
    string(APPEND includes_${group} "#include \"${source}\"\n")
  endforeach()
  list(REMOVE_DUPLICATES groups)
  foreach(group IN LISTS groups)
    set(unity "${CMAKE_CURRENT_BINARY_DIR}/unity/${target}/${group}.cpp")
    file(CONFIGURE OUTPUT "${unity}" CONTENT "${includes_${group}}")
    target_sources(${target} PRIVATE "${unity}")
  endforeach()
endfunction()

# In inlined arithmetic, this check keeps every vector in memory, and doubles the time to compile.
if(CMAKE_BUILD_TYPE STREQUAL "Sanitize")
  set(light_sanitizing -fno-sanitize-address-use-after-scope)
endif()

# The wheel that the tests install is then made of the objects that they have just built.
set(JAGBENCH_CCACHE_DIR "" CACHE PATH "Where builds share objects, if there is a ccache")
find_program(JAGBENCH_CCACHE ccache)
if(JAGBENCH_CCACHE_DIR AND JAGBENCH_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env "CCACHE_DIR=${JAGBENCH_CCACHE_DIR}"
    "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1 CCACHE_MAXSIZE=5G CCACHE_DEPEND=1
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime "${JAGBENCH_CCACHE}")
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()
