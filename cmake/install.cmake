# What a plug-in is built against, and what hosts one that is written in Python.
include(CMakePackageConfigHelpers)

install(DIRECTORY impl/plugins/include/jagbench DESTINATION include)
# So that a plug-in's author needs nothing else. It is not where a compiler would look by itself.
install(FILES "${JAGBENCH_DLPACK_INCLUDE_DIR}/dlpack/dlpack.h" DESTINATION include/jagbench/third_party/dlpack)

add_library(jagbench_plugin INTERFACE)
set_target_properties(jagbench_plugin PROPERTIES EXPORT_NAME plugin)
target_include_directories(jagbench_plugin INTERFACE
  $<INSTALL_INTERFACE:include> $<INSTALL_INTERFACE:include/jagbench/third_party>)
target_compile_features(jagbench_plugin INTERFACE cxx_std_17)
install(TARGETS jagbench_plugin EXPORT jagbench)
install(EXPORT jagbench NAMESPACE jagbench:: FILE jagbenchConfig.cmake DESTINATION lib/cmake/jagbench)
write_basic_package_version_file(jagbenchConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES "${PROJECT_BINARY_DIR}/jagbenchConfigVersion.cmake" DESTINATION lib/cmake/jagbench)

set_target_properties(jagbench_python_host PROPERTIES INSTALL_RPATH "$ORIGIN")
install(TARGETS jagbench_python_host LIBRARY DESTINATION lib)
