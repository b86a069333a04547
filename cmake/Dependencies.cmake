# Defines the target dep::NAME for a C library, or says which package is missing.
function(sofrito_dependency name header package)
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY ${name})
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    message(FATAL_ERROR "${name} is missing: install ${package}, or run scripts/install-deps")
  endif()
  add_library(dep::${name} UNKNOWN IMPORTED)
  set_target_properties(dep::${name} PROPERTIES
    IMPORTED_LOCATION "${${name}_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
endfunction()

sofrito_dependency(csv csv.h libcsv-dev)
sofrito_dependency(gsl gsl/gsl_rng.h libgsl-dev)
sofrito_dependency(gslcblas gsl/gsl_cblas.h libgsl-dev)
sofrito_dependency(microhttpd microhttpd.h libmicrohttpd-dev)
sofrito_dependency(sqlite3 sqlite3.h libsqlite3-dev)
sofrito_dependency(yajl yajl/yajl_parse.h libyajl-dev)
sofrito_dependency(z zlib.h zlib1g-dev)
set_property(TARGET dep::gsl PROPERTY INTERFACE_LINK_LIBRARIES dep::gslcblas)

find_package(Threads REQUIRED)

include(cmake/Cuda.cmake)
