#include "serve/http/unsent.h"

#include <sys/socket.h>

void sf_unsent_init(sf_unsent *unsent, int64_t most_bytes) {
    *unsent = (sf_unsent){.most_bytes = most_bytes, .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&unsent->responses);
}

static void unlist(sf_unsent *unsent, sf_unsent_response *response) {
    TAILQ_REMOVE(&unsent->responses, response, link);
    unsent->bytes -= response->bytes;
    response->bytes = 0;
}

void sf_unsent_add(sf_unsent *unsent, sf_unsent_response *response, int socket, int64_t bytes) {
    pthread_mutex_lock(&unsent->lock);
    while (unsent->bytes > 0 && unsent->bytes + bytes > unsent->most_bytes) {
        sf_unsent_response *oldest = TAILQ_FIRST(&unsent->responses);
        shutdown(oldest->socket, SHUT_RDWR); // its own thread then fails to send, and frees it
        unlist(unsent, oldest);
    }
    *response = (sf_unsent_response){socket, bytes};
    unsent->bytes += bytes;
    if (bytes > 0) TAILQ_INSERT_TAIL(&unsent->responses, response, link);
    pthread_mutex_unlock(&unsent->lock);
}

void sf_unsent_remove(sf_unsent *unsent, sf_unsent_response *response) {
    pthread_mutex_lock(&unsent->lock);
    if (response->bytes > 0) unlist(unsent, response);
    pthread_mutex_unlock(&unsent->lock);
}
