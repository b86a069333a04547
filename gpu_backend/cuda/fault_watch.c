#include "gpu_backend/cuda/fault_watch.h"

#include "base/thread.h"
#include "base/units.h"

#include <stdlib.h>
#include <unistd.h>

// The driver may learn of an error after the watch does, so it is asked for this long.
#define ASKING_NS (50 * SF_MS)

// Queries that find one question still unanswered. They are counted, not timed, so that a pause of
// the whole process is not taken for the driver's silence.
enum { MOST_SILENCES = 4 };

enum { LISTENING_MS = 100, BETWEEN_QUESTIONS_US = 1000 };

struct sf_fault_watch {
    const sf_nvml *nvml;
    pthread_t thread;
    pthread_mutex_t mutex; // over `streams`
    const sf_gpu_streams *streams;
    atomic_bool closing;
    atomic_int xid;
    _Atomic int64_t asked_ns; // when the thread last asked, or 0 while it only listens

    // The dispatcher's.
    int64_t unanswered_ns; // `asked_ns` at its last query
    int silences;
};

// A failure that it hears of stays with the driver, where the dispatcher finds it without delay.
static void ask(sf_fault_watch *watch) {
    sf_error error;
    bool idle, well = SF_CU(&error, cuCtxSetCurrent, sf_cuda.context);
    for (int64_t until_ns = sf_clock_ns() + ASKING_NS; well && sf_clock_ns() < until_ns;) {
        watch->asked_ns = sf_clock_ns();
        well = sf_gpu_streams_query(watch->streams, &idle, &error);
        usleep(BETWEEN_QUESTIONS_US);
    }
    watch->asked_ns = 0;
}

static void *listen_for_errors(void *context) {
    sf_fault_watch *watch = context;
    for (int xid; !watch->closing && (xid = sf_nvml_next_error(watch->nvml, LISTENING_MS)) >= 0;) {
        if (xid == 0) continue;
        watch->xid = xid;
        pthread_mutex_lock(&watch->mutex);
        if (watch->streams) ask(watch);
        pthread_mutex_unlock(&watch->mutex);
    }
    return NULL;
}

sf_fault_watch *sf_fault_watch_open(sf_nvml *nvml) {
    sf_fault_watch *watch = sf_nvml_listen(nvml) ? malloc(sizeof *watch) : NULL;
    if (!watch) return NULL;
    *watch = (sf_fault_watch){nvml, .mutex = PTHREAD_MUTEX_INITIALIZER};
    if (sf_thread_start(&watch->thread, listen_for_errors, watch, &(sf_error){0})) return watch;
    free(watch);
    return NULL;
}

void sf_fault_watch_set(sf_fault_watch *watch, const sf_gpu_streams *streams) {
    if (!watch) return;
    pthread_mutex_lock(&watch->mutex);
    watch->streams = streams;
    pthread_mutex_unlock(&watch->mutex);
}

bool sf_fault_watch_query(sf_fault_watch *watch, const sf_gpu_streams *streams, bool *idle,
                          sf_error *error) {
    int64_t asked_ns = watch ? watch->asked_ns : 0;
    if (asked_ns == 0) return sf_gpu_streams_query(streams, idle, error);
    *idle = false;
    watch->silences = asked_ns == watch->unanswered_ns ? watch->silences + 1 : 1;
    watch->unanswered_ns = asked_ns;
    return watch->silences <= MOST_SILENCES ||
           sf_fail(error, "the card reported Xid %d, and the driver has not answered since",
                   watch->xid);
}

void sf_fault_watch_close(sf_fault_watch *watch) {
    if (!watch) return;
    watch->closing = true;
    pthread_join(watch->thread, NULL);
    free(watch);
}
