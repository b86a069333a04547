# Finds nvcc and the headers of the driver and of CUPTI. Nothing of the Toolkit is linked, so this
# also takes the partial installs that find_package(CUDAToolkit) turns down.
# Sets CUDAToolkit_FOUND, CUDAToolkit_INCLUDE_DIRS and SOFRITO_CUDA_ROOT.
set(CUDAToolkit_FOUND FALSE)
if(NOT SOFRITO_CUDA)
  return()
endif()

find_program(SOFRITO_NVCC nvcc
  HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_HOME ENV CUDA_PATH
  PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES bin)
if(NOT SOFRITO_NVCC)
  message(STATUS "No CUDA Toolkit (nvcc): building without the GPU backend")
  return()
endif()

get_filename_component(SOFRITO_CUDA_ROOT "${SOFRITO_NVCC}" REALPATH)
get_filename_component(SOFRITO_CUDA_ROOT "${SOFRITO_CUDA_ROOT}/../.." ABSOLUTE)
find_path(SOFRITO_CUDA_INCLUDE cuda.h HINTS "${SOFRITO_CUDA_ROOT}"
  PATH_SUFFIXES include targets/x86_64-linux/include targets/sbsa-linux/include)
find_path(SOFRITO_CUPTI_INCLUDE cupti.h
  HINTS "${SOFRITO_CUDA_INCLUDE}" "${SOFRITO_CUDA_ROOT}/extras/CUPTI/include")
if(NOT SOFRITO_CUDA_INCLUDE OR NOT SOFRITO_CUPTI_INCLUDE)
  message(STATUS "The CUDA Toolkit lacks cuda.h or cupti.h: building without the GPU backend")
  return()
endif()

file(STRINGS "${SOFRITO_CUDA_INCLUDE}/cuda.h" cuda_version REGEX "^#define CUDA_VERSION ")
string(REGEX MATCH "[0-9]+" cuda_version "${cuda_version}")
if(cuda_version LESS 12040)
  message(STATUS "The CUDA Toolkit is older than 12.4: building without the GPU backend")
  return()
endif()

# Machine code for Ampere, Ada and Hopper; on other GPUs the driver compiles the PTX.
set(SOFRITO_NVCC_COMMAND "${SOFRITO_NVCC}" -O2 "-I${PROJECT_SOURCE_DIR}"
  "-I${PROJECT_SOURCE_DIR}/include" -gencode=arch=compute_75,code=compute_75
  -gencode=arch=compute_75,code=sm_80 -gencode=arch=compute_75,code=sm_90)

# Each nvcc takes only some versions of the host's compiler and C library. Only a success is
# remembered, so that configuring again finds a repair.
if(NOT SOFRITO_WORKING_NVCC STREQUAL SOFRITO_NVCC)
  set(trial "${PROJECT_BINARY_DIR}/CMakeFiles/nvcc_trial")
  file(WRITE "${trial}.cu" "__global__ void trial(int *out) { *out = 1; }\n")
  execute_process(COMMAND "${SOFRITO_NVCC}" -arch=sm_90 -fatbin "${trial}.cu" -o "${trial}.fatbin"
    RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT status EQUAL 0)
    string(SUBSTRING "${output}" 0 1000 output)
    string(REPLACE "\n" "\n " output " ${output}")
    message(WARNING "${SOFRITO_NVCC} cannot compile a kernel here: building without the GPU "
      "backend. If it refuses the host's compiler, name one that it takes, as in `export "
      "NVCC_APPEND_FLAGS='-ccbin g++-12'`, and configure again. It ended with ${status}:\n${output}")
    return()
  endif()
  set(SOFRITO_WORKING_NVCC "${SOFRITO_NVCC}" CACHE INTERNAL "The nvcc that passed its trial")
endif()

set(CUDAToolkit_FOUND TRUE)
set(CUDAToolkit_INCLUDE_DIRS "${SOFRITO_CUDA_INCLUDE}" "${SOFRITO_CUPTI_INCLUDE}")
message(STATUS "Building the GPU backend with ${SOFRITO_NVCC}")
