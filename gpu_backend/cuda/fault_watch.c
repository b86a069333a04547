#include "gpu_backend/cuda/fault_watch.h"

#include "base/thread.h"
#include "base/units.h"

#include <stdlib.h>
#include <unistd.h>

// The driver may learn of an error after the fault_watch does, so it is asked for this long.
#define ASKING_NS (50 * SF_MS)

// Queries that find one question still unanswered. They are counted, not timed, so that a pause of
// the whole process is not taken for the driver's silence.
enum { MOST_SILENCES = 4 };

enum { LISTENING_MS = 100, BETWEEN_QUESTIONS_US = 1000 };

struct sf_fault_watch {
    const sf_nvml *nvml;
    pthread_t thread;
    pthread_mutex_t mutex; // over `lanes`
    const sf_lanes *lanes;
    atomic_bool closing;
    atomic_int xid;
    _Atomic int64_t asked_ns; // when the thread last asked, or 0 while it only listens

    // The dispatcher's.
    int64_t unanswered_ns; // `asked_ns` at its last query
    int silences;
};

// A failure that it hears of stays with the driver, where the dispatcher finds it without delay.
static void ask(sf_fault_watch *fault_watch) {
    sf_error error;
    bool idle, well = SF_CU(&error, cuCtxSetCurrent, sf_cuda.context);
    for (int64_t until_ns = sf_clock_ns() + ASKING_NS; well && sf_clock_ns() < until_ns;) {
        fault_watch->asked_ns = sf_clock_ns();
        well = sf_lanes_query(fault_watch->lanes, &idle, &error);
        usleep(BETWEEN_QUESTIONS_US);
    }
    fault_watch->asked_ns = 0;
}

static void *listen_for_errors(void *context) {
    sf_fault_watch *fault_watch = context;
    for (int xid; !fault_watch->closing &&
                  (xid = sf_nvml_next_error(fault_watch->nvml, LISTENING_MS)) >= 0;) {
        if (xid == 0) continue;
        fault_watch->xid = xid;
        pthread_mutex_lock(&fault_watch->mutex);
        if (fault_watch->lanes) ask(fault_watch);
        pthread_mutex_unlock(&fault_watch->mutex);
    }
    return NULL;
}

sf_fault_watch *sf_fault_watch_open(sf_nvml *nvml) {
    sf_fault_watch *fault_watch = sf_nvml_listen(nvml) ? malloc(sizeof *fault_watch) : NULL;
    if (!fault_watch) return NULL;
    *fault_watch = (sf_fault_watch){nvml, .mutex = PTHREAD_MUTEX_INITIALIZER};
    if (sf_thread_start(&fault_watch->thread, listen_for_errors, fault_watch, &(sf_error){0}))
        return fault_watch;
    free(fault_watch);
    return NULL;
}

void sf_fault_watch_watch(sf_fault_watch *fault_watch, const sf_lanes *lanes) {
    if (!fault_watch) return;
    pthread_mutex_lock(&fault_watch->mutex);
    fault_watch->lanes = lanes;
    pthread_mutex_unlock(&fault_watch->mutex);
}

bool sf_fault_watch_query(sf_fault_watch *fault_watch, const sf_lanes *lanes, bool *idle,
                          sf_error *error) {
    int64_t asked_ns = fault_watch ? fault_watch->asked_ns : 0;
    if (asked_ns == 0) return sf_lanes_query(lanes, idle, error);
    *idle = false;
    fault_watch->silences = asked_ns == fault_watch->unanswered_ns ? fault_watch->silences + 1 : 1;
    fault_watch->unanswered_ns = asked_ns;
    return fault_watch->silences <= MOST_SILENCES ||
           sf_fail(error, "the card reported Xid %d, and the driver has not answered since",
                   fault_watch->xid);
}

void sf_fault_watch_close(sf_fault_watch *fault_watch) {
    if (!fault_watch) return;
    fault_watch->closing = true;
    pthread_join(fault_watch->thread, NULL);
    free(fault_watch);
}
