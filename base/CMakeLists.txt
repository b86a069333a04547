sofrito_layer(base USES m Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(shipped.c PROPERTIES
  COMPILE_DEFINITIONS SF_BUILD_DATA="${SOFRITO_DATA_DIR}")
