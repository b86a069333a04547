#include "serve/shm/pins.h"

#include "gpu_backend/captured.h"

#include <unistd.h>

enum { PIECE_BYTES = 1 << 20, PAUSE_US = 300 };

bool sf_pins_add(sf_pins *pins, char *memory, size_t slots, size_t slot_bytes, sf_error *error) {
    size_t bytes = slots * slot_bytes;
    if (bytes == 0) return true;
    size_t piece_bytes = slot_bytes * (slot_bytes < PIECE_BYTES ? PIECE_BYTES / slot_bytes : 1);
    *pins = (sf_pins){memory, piece_bytes};
    for (size_t at = 0; at < bytes; at += piece_bytes, pins->pieces++) {
        if (at > 0) usleep(PAUSE_US);
        if (!sf_gpu_pin(memory + at, bytes - at < piece_bytes ? bytes - at : piece_bytes, error))
            return false;
    }
    return true;
}

bool sf_pins_drop_one(sf_pins *pins) {
    if (pins->pieces == 0) return false;
    sf_gpu_unpin(pins->memory + --pins->pieces * pins->piece_bytes);
    return true;
}
