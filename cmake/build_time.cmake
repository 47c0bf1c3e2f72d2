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

# CI compiles for one GPU this way. Unlike the option of the same name it is not cached, so a later
# build or archive from the same folder is for all of its GPUs again.
if(DEFINED ENV{JAGBENCH_CUDA_CARDS})
  set(JAGBENCH_CUDA_CARDS "$ENV{JAGBENCH_CUDA_CARDS}")
endif()

# Every clone, and the wheel that the tests install, shares its objects through one ccache.
find_program(JAGBENCH_CCACHE ccache)
if(JAGBENCH_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  execute_process(COMMAND bash -c "source scripts/setup.sh && cache_folder"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    OUTPUT_VARIABLE cache_folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(ccache_settings "CCACHE_DIR=${cache_folder}/ccache"
    "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1 CCACHE_MAXSIZE=5G CCACHE_DEPEND=1
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime)
  # The sanitized kernels use -march=native, which ccache takes as mere text. A cache that moves to
  # another CPU must not give it instructions that it lacks.
  if(CMAKE_BUILD_TYPE STREQUAL "Sanitize")
    execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -march=native -dM -E -x c++ /dev/null
      OUTPUT_VARIABLE native_macros COMMAND_ERROR_IS_FATAL ANY)
    string(SHA1 native_digest "${native_macros}")
    list(APPEND ccache_settings CCACHE_NAMESPACE=${native_digest})
  endif()
  set(CMAKE_CXX_COMPILER_LAUNCHER env ${ccache_settings} "${JAGBENCH_CCACHE}")
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()
