# The plug-ins that the GPU tests load, built beside the test programs.
function(test_plugin name source)
  set(plugin "${CMAKE_CURRENT_BINARY_DIR}/${name}.so")
  add_custom_command(OUTPUT "${plugin}"
    COMMAND "${SOFRITO_NVCC}" -O2 -shared -Xcompiler -fPIC "-I${PROJECT_SOURCE_DIR}/include"
            -gencode=arch=compute_75,code=compute_75 -arch=sm_90 "${source}" ${ARGN} -o "${plugin}"
    DEPENDS "${source}" "${PROJECT_SOURCE_DIR}/include/sofrito/plugin.h"
            "${PROJECT_SOURCE_DIR}/include/sofrito/block_trace.h"
    VERBATIM)
  add_custom_target(plugin_${name} ALL DEPENDS "${plugin}")
endfunction()

test_plugin(jobs "${CMAKE_CURRENT_LIST_DIR}/jobs.cu")
test_plugin(rows "${CMAKE_CURRENT_LIST_DIR}/rows.cu")
if(EXISTS "${SOFRITO_CUDA_INCLUDE}/cublas_v2.h")
  test_plugin(mlp "${PROJECT_SOURCE_DIR}/docs/examples/mlp.cu" -lcublas)
endif()
