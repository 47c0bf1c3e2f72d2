cmake_minimum_required(VERSION 3.22)
project(example LANGUAGES CXX)

find_package(jagbench 0.1 REQUIRED)
find_package(OpenMP REQUIRED)

add_library(example MODULE softmax.cpp)
target_link_libraries(example PRIVATE jagbench::plugin OpenMP::OpenMP_CXX)
