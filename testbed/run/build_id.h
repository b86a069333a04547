// Tells builds of Sofrito apart, since a changed simulator gives other rows.
#ifndef SF_TESTBED_RUN_BUILD_ID_H
#define SF_TESTBED_RUN_BUILD_ID_H

#include <stdint.h>

// A hash of the linker's build id of the program or library that holds this code.
uint64_t sf_build_id(void);

#endif
