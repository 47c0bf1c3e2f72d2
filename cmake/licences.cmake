# Installs the licences of what is compiled in, and of the program's shared libraries but for those
# that match a pattern in UNBUNDLED. CODE may copy more, and OPTIONS go to install().
function(install_licences)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "CODE" "UNBUNDLED;OPTIONS")
  set(code "include([[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/copy_licences.cmake]])
    copy_library_licences([[$<TARGET_FILE:jagbench>]] [[${arg_UNBUNDLED}]])
    copy_licence(Boost [[${JAGBENCH_BOOST_INCLUDE_DIR}/boost/version.hpp]] [[]])
    copy_licence(DLPack [[${JAGBENCH_DLPACK_INCLUDE_DIR}/dlpack/dlpack.h]] [[]])
    ${arg_CODE}\n")
  # The first three may be static libraries, and have code in their headers in any case.
  foreach(package benchmark fmt hwy CLI11 Eigen3 nlohmann_json)
    string(APPEND code "copy_licence(${package} [[${${package}_DIR}]] [[]])\n")
  endforeach()
  if(TARGET jagbench_cuda)
    get_filename_component(toolkit "${CMAKE_CUDA_COMPILER}" REALPATH)
    get_filename_component(toolkit "${toolkit}/../.." ABSOLUTE)
    # A toolkit that no package manager installed has them at its root, or one for each part.
    file(GLOB texts "${toolkit}/EULA.txt" "${toolkit}/LICENSE"
         "${toolkit}/*/nvidia_cuda_runtime-*/licenses/*")
    string(APPEND code "copy_licence(CUDA [[${CUDA_cudart_static_LIBRARY}]] [[${texts}]])\n")
  endif()
  install(CODE "${code}" ${arg_OPTIONS})
endfunction()
