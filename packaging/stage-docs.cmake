# cmake -DSOURCE=ROOT -DFILES=LIST -DTARGET=FOLDER -P stage-docs.cmake
# Copies the README and the manual, as they are installed. A link into the source tree would be
# dead there, so it becomes plain text.
file(REMOVE_RECURSE "${TARGET}")
foreach(file IN LISTS FILES)
  string(REGEX REPLACE "^docs/" "" name "${file}")
  if(NOT file MATCHES "\\.md$")
    configure_file("${SOURCE}/${file}" "${TARGET}/${name}" COPYONLY)
    continue()
  endif()
  file(READ "${SOURCE}/${file}" text)
  if(file STREQUAL "README.md")
    # Its links are first written as a page in docs/ would have them.
    string(REGEX REPLACE "\\]\\(([^):#][^):]*)\\)" "](../\\1)" text "${text}")
    string(REPLACE "](../docs/" "](" text "${text}")
  endif()
  string(REGEX REPLACE "\\]\\(\\.\\./(README\\.md[^)]*)\\)" "](\\1)" text "${text}")
  string(REGEX REPLACE "\\[([^][]*)\\]\\(\\.\\./[^)]*\\)" "\\1" text "${text}")
  file(WRITE "${TARGET}/${name}" "${text}")
endforeach()
file(READ "${SOURCE}/packaging/NOTICE" notice)
file(READ "${SOURCE}/LICENSE" license)
file(WRITE "${TARGET}/copyright" "${notice}\n${license}")
