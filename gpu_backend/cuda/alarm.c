#include "gpu_backend/cuda/alarm.h"

#include "base/thread.h"
#include "base/units.h"

#include <stdlib.h>
#include <unistd.h>

// The driver may learn of an error after the alarm does, so it is asked for this long.
#define ASKING_NS (50 * SF_MS)

// Queries that find one question still unanswered. They are counted, not timed, so that a pause of
// the whole process is not taken for the driver's silence.
enum { MOST_SILENCES = 4 };

enum { LISTENING_MS = 100, BETWEEN_QUESTIONS_US = 1000 };

struct sf_alarm {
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
static void ask(sf_alarm *alarm) {
    sf_error error;
    bool idle, well = SF_CU(&error, cuCtxSetCurrent, sf_cuda.context);
    for (int64_t until_ns = sf_clock_ns() + ASKING_NS; well && sf_clock_ns() < until_ns;) {
        alarm->asked_ns = sf_clock_ns();
        well = sf_lanes_query(alarm->lanes, &idle, &error);
        usleep(BETWEEN_QUESTIONS_US);
    }
    alarm->asked_ns = 0;
}

static void *listen_for_errors(void *context) {
    sf_alarm *alarm = context;
    for (int xid; !alarm->closing && (xid = sf_nvml_next_error(alarm->nvml, LISTENING_MS)) >= 0;) {
        if (xid == 0) continue;
        alarm->xid = xid;
        pthread_mutex_lock(&alarm->mutex);
        if (alarm->lanes) ask(alarm);
        pthread_mutex_unlock(&alarm->mutex);
    }
    return NULL;
}

sf_alarm *sf_alarm_open(sf_nvml *nvml) {
    sf_alarm *alarm = sf_nvml_listen(nvml) ? malloc(sizeof *alarm) : NULL;
    if (!alarm) return NULL;
    *alarm = (sf_alarm){nvml, .mutex = PTHREAD_MUTEX_INITIALIZER};
    if (sf_thread_start(&alarm->thread, listen_for_errors, alarm, &(sf_error){0})) return alarm;
    free(alarm);
    return NULL;
}

void sf_alarm_watch(sf_alarm *alarm, const sf_lanes *lanes) {
    if (!alarm) return;
    pthread_mutex_lock(&alarm->mutex);
    alarm->lanes = lanes;
    pthread_mutex_unlock(&alarm->mutex);
}

bool sf_alarm_query(sf_alarm *alarm, const sf_lanes *lanes, bool *idle, sf_error *error) {
    int64_t asked_ns = alarm ? alarm->asked_ns : 0;
    if (asked_ns == 0) return sf_lanes_query(lanes, idle, error);
    *idle = false;
    alarm->silences = asked_ns == alarm->unanswered_ns ? alarm->silences + 1 : 1;
    alarm->unanswered_ns = asked_ns;
    return alarm->silences <= MOST_SILENCES ||
           sf_fail(error, "the card reported Xid %d, and the driver has not answered since",
                   alarm->xid);
}

void sf_alarm_close(sf_alarm *alarm) {
    if (!alarm) return;
    alarm->closing = true;
    pthread_join(alarm->thread, NULL);
    free(alarm);
}
