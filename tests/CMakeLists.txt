# Each FOLDER/test_NAME.c (cmocka) or .py (pytest) is the test FOLDER.NAME, labelled FOLDER.
# A test that cannot run here exits with 77, which CTest shows as skipped.
add_subdirectory(fuzz)

find_path(cmocka_INCLUDE_DIR cmocka.h)
if(NOT cmocka_INCLUDE_DIR)
  message(STATUS "cmocka is missing, so the tests are left out; scripts/test installs it")
  return()
endif()
sofrito_dependency(cmocka cmocka.h libcmocka-dev)
find_program(PYTEST NAMES pytest-3 pytest)

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support})
target_link_libraries(test_support PUBLIC sf_serve dep::cmocka)
target_compile_definitions(test_support PUBLIC SF_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
if(CUDAToolkit_FOUND)
  target_include_directories(test_support SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_definitions(test_support PUBLIC SF_HAVE_CUDA)
endif()

add_library(fed_tokens MODULE support/fed_tokens.c) # for python.token_engine
target_link_libraries(fed_tokens PRIVATE sf_serve)

add_executable(echo_server serve/echo.c ../cli/main.c) # for serve.http_bytes
target_link_libraries(echo_server PRIVATE sf_cli -Wl,--wrap=sf_dispatcher_submit)

file(GLOB tests CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */test_*.c */test_*.py)
foreach(test IN LISTS tests)
  string(REGEX MATCH "^(.*)/test_(.*)\\.(c|py)$" matched "${test}")
  set(folder ${CMAKE_MATCH_1})
  set(name ${folder}.${CMAKE_MATCH_2})
  if(CMAKE_MATCH_3 STREQUAL "c")
    add_executable(${name} ${test})
    target_link_libraries(${name} PRIVATE test_support)
    add_test(NAME ${name} COMMAND ${name})
  elseif(SOFRITO_SANITIZE AND (folder STREQUAL "python" OR name MATCHES "^gpu.torch"))
    add_test(NAME ${name} COMMAND sh -c "echo Python cannot load a sanitized library; exit 77")
  elseif(PYTEST)
    add_test(NAME ${name} COMMAND "${PYTEST}" -q -rs -p no:cacheprovider ${test}
             WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  else()
    add_test(NAME ${name} COMMAND sh -c "echo pytest is missing; exit 77")
  endif()
  set_tests_properties(${name} PROPERTIES LABELS ${folder} SKIP_RETURN_CODE 77 TIMEOUT 300
                       ENVIRONMENT "SOFRITO=$<TARGET_FILE:sofrito>;PYTHONDONTWRITEBYTECODE=1")
endforeach()

include(released/programs.cmake)
if(CUDAToolkit_FOUND)
  include(gpu/plugins.cmake)
  include(gpu_backend/fakes.cmake)
endif()
