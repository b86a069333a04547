// The simulated GPU, without its host: it takes slices and says when they are seen complete.
#ifndef SF_SIM_CARD_H
#define SF_SIM_CARD_H

#include "database/events.h"
#include "sim/jitter.h"
#include "sim/slice.h"

typedef struct sf_card sf_card;

typedef struct sf_card_config {
    const sf_device *device; // outlives the card
    int32_t connections;
    int64_t streams;
    bool vectorised;
    sf_jitter jitter;
    sf_event_sink sink;
} sf_card_config;

sf_card *sf_card_open(const sf_card_config *config, sf_error *error);

// The slice arrives no earlier than the time that the last run reached.
bool sf_card_launch(sf_card *card, const sf_sim_launch *launch, sf_error *error);

// When the host sees the oldest completion that it has not taken; SF_NEVER if none has ended.
int64_t sf_card_seen_ns(const sf_card *card);

// No completion is seen before this time.
int64_t sf_card_next_ns(const sf_card *card);

// Takes the oldest completion, and gives its ticket.
int32_t sf_card_take(sf_card *card);

// Runs until a completion is seen, but at least until `from_ns` and at most until `until_ns`.
bool sf_card_run(sf_card *card, int64_t from_ns, int64_t until_ns, sf_error *error);

void sf_card_close(sf_card *card);

#endif
