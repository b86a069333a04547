#include "traces/read.h"

#include "base/units.h"
#include "traces/trace.h"

#include <string.h>

static bool begin_profile(void *context, sf_job_origin origin, sf_error *error) {
    sf_profile *profile = context;
    profile->assumed_grids = origin.assumed_grids;
    return !origin.recorded_on || (profile->recorded_on = strdup(origin.recorded_on)) ||
           sf_no_memory(error);
}

static bool put_stage(void *profile, const sf_stage *stage, sf_error *error) {
    return sf_profile_add(profile, stage, error);
}

bool sf_profile_read_among(const char *path, const sf_settings *keys, sf_profile *profile,
                           sf_recorded_reader *read_recorded, sf_whole_traces *wholes,
                           const sf_warnings *warnings, sf_error *error) {
    *profile = (sf_profile){0};
    sf_trace_query query = {
        path, SF_TRACE_TIMELINE | SF_TRACE_PROFILE, keys, NULL, warnings, read_recorded};
    sf_trace trace;
    bool ok =
        sf_trace_read(&query, &trace, error) &&
        sf_trace_job(&trace, &(sf_job_sink){begin_profile, put_stage, profile, wholes}, error);
    profile->weights_bytes = trace.profile.weights_bytes;
    profile->replica_bytes = trace.profile.replica_bytes;
    sf_trace_free(&trace);
    if (!ok) sf_profile_free(profile);
    return ok;
}

bool sf_profile_read(const char *path, const sf_settings *keys, sf_profile *profile,
                     const sf_warnings *warnings, sf_error *error) {
    return sf_profile_read_among(path, keys, profile, NULL, NULL, warnings, error);
}

void sf_whole_traces_report(sf_whole_traces *wholes, const sf_warnings *warnings) {
    if (wholes->count > 0)
        sf_warn(warnings,
                "traces taken whole, each as one job: %zu, with %zu stages; host gaps dropped: "
                "%zu, %s",
                wholes->count, wholes->stages, wholes->gaps,
                sf_rough_duration(wholes->gap_ns).text);
    *wholes = (sf_whole_traces){0};
}

bool sf_arrival_trace_read(const char *path, const sf_settings *keys, const char *const *columns,
                           sf_arrival_trace *trace, const sf_warnings *warnings, sf_error *error) {
    *trace = (sf_arrival_trace){0};
    sf_trace_query query = {path, SF_TRACE_ARRIVALS, keys, columns, warnings};
    sf_trace whole;
    bool ok = sf_trace_read(&query, &whole, error);
    if (ok) {
        *trace = whole.arrivals;
        whole.arrivals = (sf_arrival_trace){0};
    }
    sf_trace_free(&whole);
    return ok;
}
