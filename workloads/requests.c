#include "workloads/requests.h"

#include "base/array.h"
#include "base/hash.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_REQUESTS = 100000000 };

// Its multiples spread evenly between 0 and 1, however many are taken.
static const double golden_fraction = 0.6180339887498949;

static int64_t span_ns(const sf_process *process) {
    return process->requests[process->jobs - 1].arrival_ns - process->requests[0].arrival_ns;
}

static double measured_rate(const sf_process *process) {
    if (span_ns(process) == 0) return INFINITY;
    return (double)(process->jobs - 1) * 1e9 / (double)span_ns(process);
}

double sf_requests_rate(const sf_process *process) {
    return process->overlaid_rate > 0 ? process->overlaid_rate : measured_rate(process);
}

uint64_t sf_requests_hash(const sf_process *process) {
    uint64_t hash = sf_hash_integer(sf_hash_integer(SF_HASH_START, process->kind), process->jobs);
    for (int64_t i = 0; i < process->jobs; i++) {
        const sf_request *request = &process->requests[i];
        hash = sf_hash_integer(sf_hash_integer(hash, request->arrival_ns), request->source_row);
        hash = sf_hash_integer(hash, request->model);
        for (size_t column = 0; column < process->trace->column_count; column++)
            hash = sf_hash_integer(hash, sf_request_value(process->trace, request, column));
    }
    return sf_hash_bytes(hash, process->trace->lists, process->trace->list_items * sizeof(int64_t));
}

// Of equally busy windows, the earliest.
static void take_busiest(sf_process *process, bool has_window, const sf_warnings *warnings) {
    sf_request *requests = process->requests;
    int64_t best = 0, most = 0;
    for (int64_t first = 0, end = 0; end < process->jobs; first++) {
        while (end < process->jobs &&
               requests[end].arrival_ns - requests[first].arrival_ns < process->busiest_ns)
            end++;
        if (end - first <= most) continue;
        best = first;
        most = end - first;
    }
    int64_t from_ns = requests[best].arrival_ns;
    sf_warn(warnings,
            "the busiest %s starts at %s%s, and holds %" PRId64 " of %" PRId64 " requests",
            sf_duration_text(process->busiest_ns).text, sf_rough_duration(from_ns).text,
            has_window ? " into the `window`" : "", most, process->jobs);
    for (int64_t i = 0; i < most; i++) {
        requests[i] = requests[best + i];
        requests[i].arrival_ns -= from_ns;
    }
    process->jobs = most;
}

// Each copy but the first is shifted in time, and what passes the end comes round to the start. A
// part of a copy takes requests from all along it. More copies only add requests: none moves.
//
// Shifts are random, as independent users' are. Evenly spread ones would keep the copies of a burst
// apart, and so flatter the tail many times over.
//
// Less than one copy may be played in several `rounds`, each with other requests.
static int64_t fill_copies(const sf_process *process, double copies, double rounds, gsl_rng *shifts,
                           sf_request *all) {
    int64_t count = process->jobs, origin_ns = process->requests[0].arrival_ns, filled = 0;
    int64_t period_ns = span_ns(process) + sf_max(span_ns(process) / sf_max(count - 1, 1), 1);
    for (int64_t copy = 0; (double)copy < copies; copy++) {
        int64_t shift_ns = copy ? (int64_t)(gsl_rng_uniform(shifts) * (double)period_ns) : 0;
        for (int64_t i = 0; i < count; i++) {
            double round = floor(fmod((double)i * golden_fraction, 1) / (copies - (double)copy));
            if (round >= rounds) continue;
            sf_request *request = &all[filled++];
            *request = process->requests[i];
            request->arrival_ns = origin_ns + (int64_t)round * period_ns +
                                  (request->arrival_ns - origin_ns + shift_ns) % period_ns;
        }
    }
    sf_requests_sort(all, (size_t)filled);
    return filled;
}

// `key` is the one that asks for the copies.
static bool overlay(const sf_section *section, const char *key, sf_process *process, double copies,
                    double rounds, sf_error *error) {
    if (copies * (double)process->jobs > MOST_REQUESTS)
        return sf_refuse(section, sf_section_find(section, key), error,
                         "%g copies of the trace hold over %d requests; take fewer, or a shorter "
                         "`busiest` window",
                         copies, MOST_REQUESTS);
    sf_request *all = calloc((size_t)ceil(copies) * (size_t)process->jobs, sizeof *all);
    gsl_rng *shifts = sf_random_stream(process->seed, key, section->name);
    int64_t count = all && shifts ? fill_copies(process, copies, rounds, shifts, all) : 0;
    gsl_rng_free(shifts);
    if (count == 0) {
        free(all);
        return sf_no_memory(error);
    }
    if (!process->unshifted_hash) process->unshifted_hash = sf_requests_hash(process);
    process->overlaid_rate = sf_requests_rate(process) * copies;
    free(process->requests);
    process->requests = all;
    process->jobs = count;
    return true;
}

bool sf_requests_shape(const sf_loader *loader, const sf_section *section, sf_process *process) {
    if (process->busiest_ns > 0)
        take_busiest(process, sf_section_find(section, "window"), loader->warnings);
    return process->overlay == 1 ||
           overlay(section, "overlay", process, process->overlay, 1, loader->error);
}

static void scale_time(sf_process *process, double scale) {
    int64_t origin_ns = process->requests[0].arrival_ns;
    for (int64_t i = 0; i < process->jobs; i++) {
        int64_t *ns = &process->requests[i].arrival_ns;
        *ns = llround((double)(*ns - origin_ns) * scale);
    }
}

static bool rescale(const sf_loader *loader, const sf_section *section, sf_process *process) {
    const sf_entry *rate = sf_section_find(section, "rate");
    double own_rate = measured_rate(process);
    if (isinf(own_rate) && isfinite(process->rate) && process->jobs > 1)
        return sf_refuse(section, rate, loader->error,
                         "the trace's requests all come at one instant, so it cannot be rescaled; "
                         "remove `rate`");
    if (rate && rate->line && !sf_section_find(section, "arrivals")->line)
        sf_warn(loader->warnings,
                "%s:%d: the trace is rescaled from %.4g to %.4g jobs/s; `--set rate=` keeps its "
                "own times",
                section->path, rate->line, own_rate, process->rate);
    if (!sf_process_check_span(section, process, loader->error)) return false;
    if (process->rescaling == SF_RESCALE_TIME || isinf(own_rate) || isinf(process->rate)) {
        scale_time(process, isinf(own_rate) ? 0 : own_rate / process->rate);
        return true;
    }
    // A thinned trace keeps over half of its requests, or a search would judge by a lucky few.
    double copies = process->rate / own_rate;
    return overlay(section, "rate", process, copies, fmax(floor(1 / copies), 1), loader->error);
}

static void cut_to_duration(sf_process *process) {
    while (span_ns(process) >= process->duration_ns) process->jobs--;
}

// A trace's head may be far quieter or busier than the whole, so only the requests that will be
// played are brought to the rate.
static void take_played(sf_process *process) {
    if (process->duration_ns == SF_NEVER || isinf(process->rate)) return;
    if (process->rescaling == SF_RESCALE_OVERLAY) {
        cut_to_duration(process);
        return;
    }
    int64_t all = process->jobs;
    double filling = ceil(process->rate * (double)(process->duration_ns - 1) / 1e9);
    process->jobs = (int64_t)fmin(fmax(filling, 1), (double)all);
    while (process->jobs < all && span_ns(process) == 0) process->jobs++;
}

bool sf_requests_settle(const sf_loader *loader, const sf_section *section, sf_process *process,
                        int64_t jobs) {
    if (jobs != SF_ALL && jobs > process->jobs)
        sf_warn(loader->warnings, "jobs is %" PRId64 ", but the trace holds only %" PRId64, jobs,
                process->jobs);
    int64_t all = process->jobs;
    process->jobs = sf_min(all, jobs);
    if (process->unshifted_hash)
        process->unshifted_hash = sf_hash_integer(process->unshifted_hash, process->jobs);
    bool rescaled = !isnan(process->rate);
    if (rescaled) take_played(process);
    if (rescaled && !rescale(loader, section, process)) return false;
    cut_to_duration(process);
    if (rescaled) return true;
    sf_requests_warn_of_quiet_head(process->requests, (size_t)process->jobs, (size_t)all,
                                   loader->warnings);
    if (process->jobs < all) process->cut_rate = measured_rate(process);
    process->rate = sf_requests_rate(process);
    return true;
}

bool sf_requests_visit(const sf_process *process, int32_t model, sf_request_visitor *visit,
                       void *context, sf_error *error) {
    for (int64_t i = 0; i < process->jobs; i++) {
        const sf_request *request = &process->requests[i];
        if ((request->model == model || request->model == SF_BY_SHARE) &&
            !visit(context, (sf_request_row){process->trace, request}, error))
            return sf_fail_at(error, "request %" PRId64 " of the trace", request->source_row + 1);
    }
    return true;
}
