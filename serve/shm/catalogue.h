// What a server offers each client: its catalogue of models, and room for their buffers.
#ifndef SF_SERVE_SHM_CATALOGUE_H
#define SF_SERVE_SHM_CATALOGUE_H

#include "client/protocol.h"
#include "serve/tensors.h"

typedef struct sf_catalogue {
    const sf_model *models;
    sf_catalogue_header *header;
    size_t catalogue_bytes;
    uint64_t slot_bytes; // room for the buffers of any one model, in whole pages
    uint32_t most_slots;
    bool pins; // some model runs for real, so the GPU copies to and from the buffers
} sf_catalogue;

// `signatures` is by model. A client's buffers are held to `client_bytes`. Free `catalogue` after a
// failure too.
bool sf_catalogue_make(sf_catalogue *catalogue, const sf_setup *setup,
                       const sf_signature *signatures, int64_t client_bytes, sf_error *error);

// The backend's `execution` is known only once the dispatcher has prepared it.
void sf_catalogue_set_execution(sf_catalogue *catalogue, const char *execution);

// For a client that wants that many slots. It gets at least one, and no more than the catalogue
// allows.
sf_layout sf_catalogue_layout(const sf_catalogue *catalogue, uint32_t slots);

// The offset of the requests' times in such a layout.
uint64_t sf_catalogue_submission_times(const sf_layout *layout);

void sf_catalogue_free(sf_catalogue *catalogue);

#endif
