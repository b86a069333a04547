#include "serve/shm/alerts.h"

#include "base/array.h"

#include <math.h>
#include <stdlib.h>

// About what a core takes to come out of a deep sleep.
#define LEAD_NS (120 * SF_US)

// An early alert costs the client some spinning, and a late one costs it latency.
#define WEIGHT_OF_SHORTER 0.5
#define WEIGHT_OF_LONGER 0.1

bool sf_alerts_init(sf_alerts *alerts, int32_t model_count, size_t most_jobs, sf_error *error) {
    *alerts = (sf_alerts){.stretch = calloc((size_t)model_count, sizeof *alerts->stretch)};
    if (!alerts->stretch || !sf_heap_reserve(&alerts->due, most_jobs)) return sf_no_memory(error);
    for (int32_t i = 0; i < model_count; i++) alerts->stretch[i] = 1;
    return true;
}

void sf_alerts_set(sf_alerts *alerts, sf_connection_job *job, int64_t now_ns, int64_t due_ns) {
    job->launched_ns = now_ns;
    job->estimate_ns = sf_max(due_ns - now_ns, 0);
    int64_t left_ns = (int64_t)((double)job->estimate_ns * alerts->stretch[job->served.model]);
    sf_heap_place(&alerts->due, &job->alert, now_ns + left_ns - LEAD_NS, 0);
}

void sf_alerts_send(sf_alerts *alerts, int64_t now_ns) {
    for (const sf_heap_entry *top; (top = sf_heap_top(&alerts->due)) && top->key <= now_ns;) {
        sf_connection_job *job = SF_OWNER(top->node, sf_connection_job, alert);
        sf_heap_place(NULL, &job->alert, 0, 0);
        sf_connection_alert(job);
    }
}

void sf_alerts_clear(sf_alerts *alerts, sf_connection_job *job, int64_t now_ns) {
    sf_heap_place(NULL, &job->alert, 0, 0);
    // A short estimate says little, since the costs of launching and signalling dwarf it.
    if (job->estimate_ns < LEAD_NS) return;
    double *stretch = &alerts->stretch[job->served.model];
    double seen =
        fmin((double)(now_ns - job->launched_ns) / (double)job->estimate_ns, 2 * *stretch);
    *stretch += (seen - *stretch) * (seen < *stretch ? WEIGHT_OF_SHORTER : WEIGHT_OF_LONGER);
}

void sf_alerts_free(sf_alerts *alerts) {
    sf_heap_free(&alerts->due);
    free(alerts->stretch);
}
