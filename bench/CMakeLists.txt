# Each NAME.c is the program build/bench/NAME, built by the target `benchmarks`.
add_custom_target(benchmarks)
file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS sources)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(bench_${name} EXCLUDE_FROM_ALL "${source}")
  target_link_libraries(bench_${name} PRIVATE sf_serve)
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name})
  add_dependencies(benchmarks bench_${name})
endforeach()

if(CUDAToolkit_FOUND)
  foreach(name block_trace time_slice)
    add_custom_command(OUTPUT ${name}
      COMMAND ${SOFRITO_NVCC_COMMAND} "${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu" -o ${name}
      DEPENDS ${name}.cu "${PROJECT_SOURCE_DIR}/include/sofrito/block_trace.h" VERBATIM)
    add_custom_target(bench_${name} DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/${name}")
    add_dependencies(benchmarks bench_${name})
  endforeach()
endif()
