# The fake driver. The fault tests link it, so that the backend finds it already loaded; it is in a
# folder of its own, where no other program looks.
math(EXPR cuda_major "${cuda_version} / 1000")
foreach(fake cuda cupti nvidia-ml plugin)
  add_library(fake_${fake} SHARED "${CMAKE_CURRENT_LIST_DIR}/fake_${fake}.c")
  target_include_directories(fake_${fake} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_options(fake_${fake} PRIVATE -Wno-unused-parameter)
  set_target_properties(fake_${fake} PROPERTIES
    OUTPUT_NAME ${fake} C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY fake)
endforeach()
set_target_properties(fake_cuda fake_nvidia-ml PROPERTIES SOVERSION 1)
set_target_properties(fake_cupti PROPERTIES SOVERSION ${cuda_major})
target_link_libraries(fake_cupti PRIVATE fake_cuda)
target_link_libraries(gpu_backend.faults PRIVATE -Wl,--no-as-needed fake_cuda fake_cupti)
add_dependencies(gpu_backend.faults fake_plugin)
