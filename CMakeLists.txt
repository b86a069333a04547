cmake_minimum_required(VERSION 3.18)
project(sofrito VERSION 0.1.0 LANGUAGES C)

option(SOFRITO_WERROR "Treat warnings as errors" OFF)
option(SOFRITO_CUDA "Build the GPU backend if the CUDA Toolkit is there" ON)
option(SOFRITO_TESTS "Build the tests if cmocka is there, and the benchmarks" ON)
set(SOFRITO_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

foreach(layer base devices traces database workloads policies sim gpu_backend analysis testbed client serve cli python)
  add_subdirectory(${layer})
endforeach()

add_subdirectory(packaging)

if(SOFRITO_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
