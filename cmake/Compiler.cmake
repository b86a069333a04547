set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE SF_VERSION="${PROJECT_VERSION}")
include_directories("${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")

add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wformat-security -Wno-missing-field-initializers)
# Fused multiply-adds would make a simulation's rows depend on the processor.
add_compile_options(-ffp-contract=off)

if(SOFRITO_WERROR)
  add_compile_options(-Werror)
endif()
if(SOFRITO_SANITIZE)
  # A report needs only line numbers, and the rest would add a quarter to the build's time.
  add_compile_options(-fsanitize=${SOFRITO_SANITIZE} -fno-sanitize-recover=all -g1
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SOFRITO_SANITIZE})
endif()
