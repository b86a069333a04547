// Gives each arriving job to one of the GPUs that hold its model. docs/fleets.md has the routes.
#ifndef SF_POLICIES_CORE_ROUTER_H
#define SF_POLICIES_CORE_ROUTER_H

#include "policies/core/fleet.h"

typedef struct sf_router sf_router;

// The fleet has every GPU that holds one of the workload's models. Both outlive the router.
sf_router *sf_router_open(const sf_workload *workload, const sf_fleet *fleet, sf_error *error);

sf_fleet_gpu *sf_router_choose(sf_router *router, const sf_arrival *arrival);

void sf_router_close(sf_router *router);

#endif
