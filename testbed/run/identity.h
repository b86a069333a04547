// What tells a run from every other: its effective options, and hashes of all that it depends on.
#ifndef SF_TESTBED_RUN_IDENTITY_H
#define SF_TESTBED_RUN_IDENTITY_H

#include "testbed/run/setup.h"

// Fills a setup's options, inputs, pairing, identity and runtime from the rest of it.
bool sf_identify(sf_setup *setup, sf_error *error);

#endif
