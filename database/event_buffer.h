// Gathers a run's events in memory, so that the database is locked only while they are inserted.
#ifndef SF_DATABASE_EVENT_BUFFER_H
#define SF_DATABASE_EVENT_BUFFER_H

#include "database/database.h"
#include "database/events.h"

#include <stddef.h>

typedef struct sf_event_buffer sf_event_buffer;

sf_event_buffer *sf_event_buffer_open(sf_database *database, int64_t run, sf_error *error);

bool sf_event_buffer_add(sf_event_buffer *buffer, const sf_event *event, sf_error *error);

size_t sf_event_buffer_count(const sf_event_buffer *buffer);

// Within a transaction, inserts the oldest `count` events. They stay, in case it is rolled back.
bool sf_event_buffer_insert(sf_event_buffer *buffer, size_t count, sf_error *error);

// Forgets the oldest `count`.
void sf_event_buffer_drop(sf_event_buffer *buffer, size_t count);

// A hash of every job added so far, whatever their order.
uint64_t sf_event_buffer_digest(const sf_event_buffer *buffer);

void sf_event_buffer_close(sf_event_buffer *buffer);

#endif
