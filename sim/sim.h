// The simulated backend: a discrete-event model of a GPU and its host, down to thread blocks.
#ifndef SF_SIM_SIM_H
#define SF_SIM_SIM_H

#include "policies/core/backend.h"

enum { SF_SIM_REAL_KERNELS, SF_SIM_STAND_INS };

typedef struct sf_sim_choices {
    int kernels;
    double jitter;
    bool vectorise;
} sf_sim_choices;

// The backend's own options, which fill an sf_sim_choices. Their KEY is `sim.NAME`.
extern const sf_option sf_sim_options[];

typedef struct sf_sim_config {
    const sf_device *device;       // outlives the backend
    int32_t connections;           // hardware queues
    const sf_sim_choices *choices; // NULL for the defaults
    int64_t seed;                  // of the jitter
    // Optional: another GPU of the fleet, with the same device and choices, that is prepared before
    // this one and stays so while it runs. If they hold the same models, they share their tables.
    sf_backend *sibling;
} sf_sim_config;

sf_backend *sf_sim_open(const sf_sim_config *config, sf_error *error);

#endif
