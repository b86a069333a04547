// A slice that has the whole GPU to itself coasts: its stages take their times alone, so only its
// end needs an event. If another slice joins it, these say how far it has come.
#ifndef SF_SIM_COAST_H
#define SF_SIM_COAST_H

#include "sim/slice.h"

typedef struct sf_coast {
    sf_sim_slice *slice; // or NULL. Its `stage` is the one with which it began to coast
    int64_t begin_ns;    // of that stage
} sf_coast;

int64_t sf_coast_begin_ns(const sf_coast *coast, const sf_sim_stage *stage);
int64_t sf_coast_end_ns(const sf_coast *coast, const sf_sim_stage *stage);

// The first stage that has not ended by `now_ns`, which is before the slice's end.
const sf_sim_stage *sf_coast_reached(const sf_coast *coast, int64_t now_ns);

#endif
