sofrito_layer(policies USES sf_workloads EXCEPT "^templates/")

# Every C file here is a built-in policy.
file(GLOB policies CONFIGURE_DEPENDS *.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${policies})
foreach(file IN LISTS policies)
  get_filename_component(stem "${file}" NAME_WE)
  string(MAKE_C_IDENTIFIER "sf_builtin_${stem}" symbol)
  set_source_files_properties("${file}" PROPERTIES COMPILE_DEFINITIONS SF_POLICY_SYMBOL=${symbol})
  file(SHA256 "${file}" hash)
  string(SUBSTRING ${hash} 0 16 hash)
  string(APPEND declarations "extern const sf_policy ${symbol};\n")
  string(APPEND rows "    {&${symbol}, UINT64_C(0x${hash})},\n")
endforeach()
configure_file(load/builtins.c.in builtins.c @ONLY)
target_sources(sf_policies PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/builtins.c")

sofrito_ship(include/sofrito "${PROJECT_SOURCE_DIR}/include/sofrito/*")
sofrito_ship(templates templates/*)

# Users compile these. Building them here too puts them under the same warnings and checks.
file(GLOB samples CONFIGURE_DEPENDS templates/*.c "${PROJECT_SOURCE_DIR}/docs/examples/*.c")
add_library(sample_policies OBJECT ${samples})
