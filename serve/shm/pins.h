// Pins a client's slots for the GPU's copies.
//
// The driver launches nothing while it pins or unpins, on whichever thread. Pinning takes it about
// 0.1 ms for each MB, so that is done in pieces, with pauses. Unpinning also waits for all the work
// on the GPU, so the caller picks its moment.
#ifndef SF_SERVE_SHM_PINS_H
#define SF_SERVE_SHM_PINS_H

#include "base/error.h"

#include <stddef.h>

// Start from {0}.
typedef struct sf_pins {
    char *memory;
    size_t piece_bytes;
    size_t pieces; // that are pinned
} sf_pins;

// A piece is whole slots, since a copy cannot span two. After a failure some may be pinned.
bool sf_pins_add(sf_pins *pins, char *memory, size_t slots, size_t slot_bytes, sf_error *error);

// Unpins one piece; false if none is left.
bool sf_pins_drop_one(sf_pins *pins);

#endif
