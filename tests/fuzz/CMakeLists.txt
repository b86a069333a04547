# Each fuzz_NAME.c is the libFuzzer program fuzz_NAME. They need Clang and
# -DSOFRITO_SANITIZE=fuzzer-no-link,address,undefined; scripts/fuzz builds and runs them.
add_custom_target(fuzzers)
file(GLOB sources CONFIGURE_DEPENDS fuzz_*.c)

# Any compiler builds the objects, so that they cannot go stale.
add_library(fuzz_support OBJECT support.c)
foreach(source IN LISTS sources)
  get_filename_component(target "${source}" NAME_WE)
  add_library(${target}_object OBJECT "${source}")
  if(SOFRITO_SANITIZE MATCHES fuzzer)
    add_executable(${target})
    target_link_libraries(${target} PRIVATE ${target}_object fuzz_support sf_serve)
    target_link_options(${target} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers ${target})
  endif()
endforeach()
