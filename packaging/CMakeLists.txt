# `cmake --install` and `cpack`. Nothing that is installed holds the prefix, so it can be moved.
set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Where libraries go, below the prefix")
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS sofrito)
install(TARGETS sofrito_library sofrito_client EXPORT sofrito
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/sofrito" TYPE INCLUDE)
install(DIRECTORY "${SOFRITO_DATA_DIR}" DESTINATION share)
install(FILES completion.bash RENAME sofrito
        DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")

# Only these kinds of file are taken, since trying the examples leaves others beside them.
set(doc_kinds c csv cu ini md png py svg)
list(TRANSFORM doc_kinds PREPEND "${PROJECT_SOURCE_DIR}/docs/*.")
file(GLOB_RECURSE docs CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" ${doc_kinds})
list(APPEND docs README.md)
list(TRANSFORM docs PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE doc_paths)
set(doc_folder "${PROJECT_BINARY_DIR}/share/doc/sofrito")
add_custom_command(OUTPUT "${doc_folder}/copyright"
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DFILES=${docs}"
          "-DTARGET=${doc_folder}" -P "${CMAKE_CURRENT_SOURCE_DIR}/stage-docs.cmake"
  DEPENDS ${doc_paths} stage-docs.cmake NOTICE "${PROJECT_SOURCE_DIR}/LICENSE" VERBATIM)
add_custom_target(staged_docs DEPENDS "${doc_folder}/copyright")
add_dependencies(sofrito staged_docs)
add_dependencies(sofrito_library staged_docs)
install(DIRECTORY "${doc_folder}" DESTINATION share/doc)
install(DIRECTORY "${doc_folder}" DESTINATION sofrito/share/doc COMPONENT python EXCLUDE_FROM_ALL)

# scripts/build-wheel names a folder with the notices of the libraries that the wheel will carry.
if(SOFRITO_NOTICES)
  install(DIRECTORY "${SOFRITO_NOTICES}/" DESTINATION "${SKBUILD_METADATA_DIR}/licenses/packaging"
          COMPONENT python EXCLUDE_FROM_ALL)
endif()

set(manual "${CMAKE_CURRENT_BINARY_DIR}/sofrito.1")
add_custom_command(OUTPUT "${manual}"
  COMMAND sh "${CMAKE_CURRENT_SOURCE_DIR}/make-manual" "$<TARGET_FILE:sofrito>" "${manual}"
  DEPENDS sofrito make-manual manual.awk VERBATIM)
add_custom_target(manual ALL DEPENDS "${manual}")
install(FILES "${manual}" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")

set(cmake_folder "${CMAKE_INSTALL_LIBDIR}/cmake/sofrito")
install(EXPORT sofrito NAMESPACE sofrito:: FILE sofrito-config.cmake DESTINATION "${cmake_folder}")
write_basic_package_version_file(sofrito-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/sofrito-config-version.cmake"
        DESTINATION "${cmake_folder}")

function(sofrito_pkg_config name description)
  file(RELATIVE_PATH includes "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
  configure_file(library.pc.in ${name}.pc @ONLY)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${name}.pc"
          DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()
sofrito_pkg_config(sofrito "Schedules a program's own GPU jobs")
sofrito_pkg_config(sofrito-client "Hands GPU jobs to a Sofrito server")

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_CONTACT "The Sofrito developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "GPU scheduling testbed")
set(CPACK_PACKAGE_DESCRIPTION
  "Runs one scheduling policy on a simulated GPU or on a real one, logs every\n\
event to SQLite, and serves other processes' jobs through shared memory or HTTP.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# `plot` runs gnuplot, and a policy that is a C file needs a compiler. The CUDA driver is optional.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "gnuplot-nox | gnuplot")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc | c-compiler, libc6-dev | libc-dev")
include(CPack)
