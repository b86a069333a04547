#include "analysis/breakdown.h"

#include "base/array.h"
#include "database/detail.h"

typedef struct walk {
    sf_breakdown *by_model, *sum;
    int64_t job, now_ns, seen_ns, finish_ns;
} walk;

static void advance(walk *at, sf_part part, int64_t until_ns) {
    until_ns = sf_clamp(until_ns, at->now_ns, at->finish_ns);
    at->sum->total_ns[part] += (double)(until_ns - at->now_ns);
    at->now_ns = until_ns;
}

static void end_job(walk *at) {
    if (at->sum) advance(at, SF_NOTIFICATION, at->finish_ns);
}

static void add_slice(void *context, const sf_job_slice *slice) {
    walk *at = context;
    if (!at->sum || slice->job != at->job) {
        end_job(at);
        *at = (walk){at->by_model, &at->by_model[slice->model], slice->job,
                     .now_ns = slice->arrival_ns, .finish_ns = slice->finish_ns};
        at->sum->jobs++;
    }
    advance(at, SF_NOTIFICATION, sf_min(at->seen_ns, slice->dispatch_ns));
    advance(at, SF_WAITING, slice->dispatch_ns);
    advance(at, SF_DISPATCH, slice->start_ns);
    advance(at, SF_EXECUTION, slice->end_ns);
    at->seen_ns = slice->seen_ns;
}

bool sf_break_down(sf_database *database, const sf_stored_run *run, sf_breakdown *by_model,
                   sf_error *error) {
    walk at = {by_model};
    bool ok = sf_job_slices_visit(database, run, add_slice, &at, error);
    end_job(&at);
    return ok;
}
