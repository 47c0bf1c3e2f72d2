# The tests of a cross build. Compiling is most of their time, so they take only the checker from the
# harness, and only the kernels are optimised as in a release.
find_package(GTest REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED)
include(GoogleTest)

target_compile_options(jagbench_suites PRIVATE -O1)
get_target_property(sources jagbench_impl SOURCES)
list(FILTER sources INCLUDE REGEX "/unity/jagbench_impl/")
set_property(SOURCE ${sources} TARGET_DIRECTORY jagbench_impl APPEND PROPERTY COMPILE_OPTIONS -O1)

set(harness "${PROJECT_SOURCE_DIR}/harness")
file(GLOB sources CONFIGURE_DEPENDS "${harness}/worker/check/*.cpp")
add_library(jagbench_checker STATIC ${sources})
target_compile_options(jagbench_checker PRIVATE -O1 -ffunction-sections)
target_link_libraries(jagbench_checker PUBLIC jagbench_suites nlohmann_json::nlohmann_json)
compile_by_folder(jagbench_checker)

add_executable(jagbench_emulated_tests conformance_test.cpp
  "${harness}/model/case_file.cpp" "${harness}/model/tensor_json.cpp" "${harness}/model/trial.cpp")
target_compile_options(jagbench_emulated_tests PRIVATE -O0 -ffunction-sections)
# What is never called may refer to the rest of the harness.
target_link_options(jagbench_emulated_tests PRIVATE LINKER:--gc-sections)
target_link_libraries(jagbench_emulated_tests PRIVATE jagbench_checker GTest::gmock GTest::gtest_main)
compile_by_folder(jagbench_emulated_tests)
gtest_discover_tests(jagbench_emulated_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 300 NO_PRETTY_VALUES
                     PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive TIMEOUT 900)
