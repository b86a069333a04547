// Gathers a run's events in memory, so that the database is locked only while they are inserted.
#ifndef SF_DATABASE_EVENT_BUFFER_H
#define SF_DATABASE_EVENT_BUFFER_H

#include "database/database.h"
#include "database/events.h"

#include <stddef.h>

enum { SF_BATCH_EVENTS = 1 << 15 };

typedef struct sf_event_buffer sf_event_buffer;

sf_event_buffer *sf_event_buffer_open(sf_database *database, int64_t run, sf_error *error);

// The batch must hold fewer than SF_BATCH_EVENTS. Gives how many it holds now.
size_t sf_event_buffer_add(sf_event_buffer *batch, const sf_event *event);

// Within a transaction. Empties the batch, even if it fails.
bool sf_event_buffer_insert(sf_event_buffer *batch, sf_error *error);

// A hash of every job added so far, whatever their order.
uint64_t sf_event_buffer_digest(const sf_event_buffer *batch);

void sf_event_buffer_close(sf_event_buffer *batch);

#endif
