// Finds the jobs of a run with --gpu-index, by simulating its whole fleet. So every GPU's run, live
// or simulated, has its part of the same jobs.
#ifndef SF_TESTBED_RUN_ROUTING_H
#define SF_TESTBED_RUN_ROUTING_H

#include "policies/core/share.h"
#include "testbed/run/setup.h"

typedef struct sf_routing {
    sf_share share;

    // The whole fleet's, which the jobs borrow from.
    sf_run_request request;
    sf_inputs inputs;
    sf_setup setup;
} sf_routing;

sf_routing *sf_routing_find(const sf_setup *setup, sf_error *error);

// Takes NULL too.
void sf_routing_free(sf_routing *routing);

#endif
