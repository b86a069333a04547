// The responses that wait for their clients to read them. They share a room, and those that have
// waited longest lose their connections when it overflows. So a client that stops reading costs
// only itself. Any thread may call.
#ifndef SF_SERVE_HTTP_UNSENT_H
#define SF_SERVE_HTTP_UNSENT_H

#include <pthread.h>
#include <stdint.h>
#include <sys/queue.h>

// Starts as zeros, and stays put until it is removed.
typedef struct sf_unsent_response {
    int socket;
    int64_t bytes; // 0 unless it is in the list
    TAILQ_ENTRY(sf_unsent_response) link;
} sf_unsent_response;

typedef struct sf_unsent {
    int64_t bytes, most_bytes;
    pthread_mutex_t lock;
    TAILQ_HEAD(, sf_unsent_response) responses; // oldest first
} sf_unsent;

// It must not move.
void sf_unsent_init(sf_unsent *unsent, int64_t most_bytes);

// Makes room for it, however large it is. `socket` stays open until it is removed.
void sf_unsent_add(sf_unsent *unsent, sf_unsent_response *response, int socket, int64_t bytes);

// Takes one that was never added too.
void sf_unsent_remove(sf_unsent *unsent, sf_unsent_response *response);

#endif
