# Programs written against release 0.1.0's headers, which test_programs.py runs with today's Sofrito.
add_library(released_policy MODULE released/programs/policy.c)
target_include_directories(released_policy BEFORE PRIVATE policies/version1)
set_target_properties(released_policy PROPERTIES PREFIX "" OUTPUT_NAME witness
                      LIBRARY_OUTPUT_DIRECTORY released)

foreach(program scheduler client)
  add_executable(released_${program} released/programs/${program}.c)
  target_include_directories(released_${program} BEFORE PRIVATE released/include)
  set_target_properties(released_${program} PROPERTIES OUTPUT_NAME ${program}
                        RUNTIME_OUTPUT_DIRECTORY released)
endforeach()
target_link_libraries(released_scheduler PRIVATE sofrito_library)
target_link_libraries(released_client PRIVATE sofrito_client)
