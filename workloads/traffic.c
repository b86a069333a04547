#include "workloads/traffic.h"

#include "base/array.h"
#include "base/options.h"
#include "workloads/keys.h"
#include "workloads/names.h"
#include "workloads/requests.h"
#include "workloads/tasks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_JOBS = 1000 };

// A process while it loads. Until it is settled, a trace's `jobs` counts all its requests.
typedef struct source {
    sf_process *process;
    sf_section *section;
    int64_t jobs; // as asked for, or SF_ALL
} source;

typedef struct traffic {
    const sf_loader *loader;
    sf_workload *workload;
    sf_process general; // the keys of [workload], as they were given
    source *sources;    // those in use, the shared one first
    size_t count;
} traffic;

static bool has_sharers(const sf_workload *workload) {
    for (int32_t i = 0; i < workload->model_count; i++)
        if (!workload->models[i].arrivals) return true;
    return false;
}

// Marks the models that the shared trace gives jobs by name.
static void mark_named(const sf_workload *workload, bool *named) {
    const sf_arrival_trace *trace = workload->arrivals.trace;
    for (int32_t i = 0; trace && i < trace->model_count; i++) {
        int32_t match = sf_match_name(workload, trace->model_names[i]);
        if (match < 0 && workload->unmatched)
            match = sf_workload_find_model(workload, workload->unmatched);
        if (match >= 0) named[match] = !workload->models[match].arrivals;
    }
}

// A log's requests for it are skipped.
static bool leave_unserved(const sf_loader *loader, sf_workload *workload, const sf_model *model) {
    sf_warn(loader->warnings, "\"%.200s\" is left out, since a token model cannot be served",
            model->name);
    return sf_settings_put(&workload->unserved, model->name, "", loader->error) &&
           (workload->unmatched || (workload->unmatched = strdup("skip")) ||
            sf_no_memory(loader->error));
}

static bool leave_out_models(const sf_loader *loader, sf_workload *workload) {
    sf_error *error = loader->error;
    bool *named = calloc((size_t)workload->model_count, sizeof *named);
    if (!named) return sf_no_memory(error);
    mark_named(workload, named);
    int32_t kept = 0;
    bool ok = true;
    for (int32_t i = 0; i < workload->model_count; i++) {
        sf_model *model = &workload->models[i];
        bool stays = model->share > 0 || named[i];
        if (stays && model->tokens && loader->inputs->outside_jobs) {
            ok = ok && leave_unserved(loader, workload, model);
            stays = false;
        }
        workload->sections->models.items[i].model = stays ? kept : -1;
        if (stays)
            workload->models[kept++] = *model;
        else
            sf_model_free(model);
    }
    free(named);
    workload->model_count = kept;
    if (!ok || kept > 0) return ok;
    if (workload->unserved.count > 0)
        return sf_bad_input(
            error, "%s has only token models, and those cannot be served; use `sofrito run`",
            workload->path);
    return sf_bad_input(error, "%s: every model has a share of 0; raise one", workload->path);
}

static bool add_source(traffic *t, sf_process *process, sf_section *section, int32_t owner) {
    source own = {process, section, process->jobs};
    if (process->trace && !sf_requests_take(t->loader, t->workload, owner, process)) return false;
    if (process->jobs == 0)
        return owner == SF_BY_SHARE ||
               sf_refuse(section, sf_section_find(section, "arrivals"), t->loader->error,
                         "the trace has no request for model \"%.200s\"; check its `match`",
                         section->name);
    t->sources[t->count++] = own;
    return !process->trace || sf_requests_shape(t->loader, section, process);
}

// With no shared process, [workload] gives the models a length and, as an override, a total rate.
static void drop_shared_keys(const traffic *t) {
    sf_section *section = &t->workload->sections->workload;
    for (size_t i = section->count; i-- > 0;) {
        sf_entry *entry = &section->entries[i];
        const char *key = entry->key;
        if (!sf_is_arrival_key(key) || strcmp(key, "jobs") == 0 || strcmp(key, "duration") == 0 ||
            (strcmp(key, "rate") == 0 && entry->line == 0))
            continue;
        sf_warn(t->loader->warnings, "%s in [workload] is unused: every model has its own arrivals",
                key);
        sf_section_remove(section, entry);
    }
}

static bool read_shared(traffic *t) {
    sf_workload *workload = t->workload;
    sf_section *section = &workload->sections->workload;
    sf_process *shared = &workload->arrivals;
    if (!has_sharers(workload)) drop_shared_keys(t);
    if (!sf_process_load(t->loader, section, workload->models, workload->model_count, shared))
        return false;
    shared->seed = workload->seed;
    t->general = *shared;
    if ((shared->trace && !sf_tasks_adopt(t->loader, workload)) ||
        !leave_out_models(t->loader, workload))
        return false;
    if (has_sharers(workload)) return add_source(t, shared, section, SF_BY_SHARE);
    shared->jobs = 0;
    return true;
}

static bool read_own(traffic *t, int32_t index) {
    sf_model *model = &t->workload->models[index];
    sf_section *section = sf_sections_model(t->workload->sections, model->name);
    // Otherwise a task of the shared trace has filled them in.
    if (sf_has_own_arrivals(section) &&
        !sf_process_load(t->loader, section, model, 1, model->arrivals))
        return false;
    if (!sf_section_find(section, "seed")) model->arrivals->seed = t->workload->seed;
    return add_source(t, model->arrivals, section, index);
}

static bool lacks_length(const source *own) {
    return own->jobs == SF_ALL && own->process->duration_ns == SF_NEVER;
}

static bool has_end(const traffic *t) {
    for (size_t i = 0; i < t->count; i++)
        if (t->sources[i].process->trace || !lacks_length(&t->sources[i])) return true;
    return false;
}

// Gives the open processes, or the closed ones, the length in [workload].
static void inherit_lengths(traffic *t, bool closed) {
    bool is_shared = t->workload->arrivals.jobs != 0;
    for (source *own = t->sources; own < t->sources + t->count; own++) {
        if (!lacks_length(own) || (own->process->kind == SF_CLOSED) != closed) continue;
        own->process->duration_ns = t->general.duration_ns;
        if (!is_shared) own->jobs = t->general.jobs;
    }
    bool ends = has_end(t);
    for (source *own = t->sources; own < t->sources + t->count; own++) {
        const sf_process *process = own->process;
        if (lacks_length(own) && !process->trace && (process->kind == SF_CLOSED) == closed &&
            (!ends || isinf(process->rate)))
            own->jobs = DEFAULT_JOBS;
    }
}

// A process that is left with no length ends with the others.
static void choose_lengths(traffic *t) {
    source *first = t->sources;
    if (!first->section->name && !first->process->trace && lacks_length(first))
        first->jobs = DEFAULT_JOBS;
    inherit_lengths(t, false);
    if (!has_end(t)) inherit_lengths(t, true);
}

static double rate_of(const sf_process *process) {
    if (process->kind == SF_CLOSED) return 0;
    if (process->cut_rate > 0) return process->cut_rate;
    return process->trace && isnan(process->rate) ? sf_requests_rate(process) : process->rate;
}

static double total_rate(const traffic *t) {
    double total = 0;
    for (size_t i = 0; i < t->count; i++) total += rate_of(t->sources[i].process);
    return total;
}

static bool scale_own_rates(const traffic *t) {
    const sf_section *section = &t->workload->sections->workload;
    double total = total_rate(t);
    if (total == 0 || isinf(total))
        return sf_refuse(section, sf_section_find(section, "rate"), t->loader->error,
                         "there is no rate to scale: %s",
                         total == 0 ? "every model is in a closed loop; vary `clients`"
                                    : "some jobs all come at once");
    // A missing rate is refused when its process is settled.
    for (size_t i = 0; !isnan(total) && i < t->count; i++) {
        sf_process *process = t->sources[i].process;
        if (process->kind != SF_CLOSED) process->rate = rate_of(process) / total * t->general.rate;
    }
    return true;
}

static bool settle(const traffic *t, const source *own) {
    if (own->process->trace)
        return sf_requests_settle(t->loader, own->section, own->process, own->jobs);
    own->process->jobs = own->jobs;
    return sf_process_settle(own->section, own->process, t->loader->error);
}

// NAN if it is one burst, ends with the others, or only the run will tell.
static double end_ns(const sf_process *process) {
    if (isinf(process->rate)) return NAN;
    if (process->trace) return (double)process->requests[process->jobs - 1].arrival_ns;
    if (process->duration_ns != SF_NEVER) return (double)process->duration_ns;
    if (process->kind == SF_CLOSED || process->jobs == SF_ALL) return NAN;
    return (double)process->jobs / process->rate * 1e9;
}

// The other models would have the GPU to themselves, which helps a run to meet its objectives.
static void warn_of_early_ends(const traffic *t) {
    const source *first = NULL;
    double last_ns = 0;
    for (const source *own = t->sources; own < t->sources + t->count; own++) {
        double ns = end_ns(own->process);
        last_ns = fmax(last_ns, ns);
        if (!isnan(ns) && (!first || ns < end_ns(first->process))) first = own;
    }
    if (!first || 2 * end_ns(first->process) >= last_ns) return;
    const char *model = first->section->name;
    sf_warn(t->loader->caveats,
            "the arrivals of [%s%.200s] end after %s, and others go on for %s without them; give "
            "[workload] a `duration` that all can fill",
            model ? "model " : "workload", model ? model : "",
            sf_rough_duration(llround(end_ns(first->process))).text,
            sf_rough_duration(llround(last_ns)).text);
}

static void warn_of_unused_shares(const traffic *t) {
    for (int32_t i = 0; i < t->workload->model_count; i++) {
        const sf_model *model = &t->workload->models[i];
        const sf_entry *share =
            sf_section_find(sf_sections_model(t->workload->sections, model->name), "share");
        if (share && share->line == 0)
            sf_warn(t->loader->warnings, "%s.share is unused: the trace names each job's model",
                    model->name);
    }
}

static bool settle_shares(const traffic *t) {
    sf_workload *workload = t->workload;
    const sf_process *shared = &workload->arrivals;
    double weights = 0, jobs = shared->requests ? (double)shared->jobs : 1, drawn = jobs;
    for (int32_t i = 0; i < workload->model_count; i++) {
        sf_model *model = &workload->models[i];
        weights += model->weight = model->arrivals ? 0 : model->share;
        model->share = 0;
    }
    for (int64_t i = 0; shared->requests && i < shared->jobs; i++) {
        if (shared->requests[i].model == SF_BY_SHARE) continue;
        workload->models[shared->requests[i].model].share++;
        drawn--;
    }
    if (shared->jobs == 0) return true;
    if (drawn == 0) warn_of_unused_shares(t);
    if (drawn > 0 && weights == 0)
        return sf_bad_input(t->loader->error, "%s: every model has a share of 0; raise one",
                            workload->path);
    for (int32_t i = 0; i < workload->model_count; i++) {
        sf_model *model = &workload->models[i];
        model->weight = drawn > 0 ? model->weight / weights : 0;
        model->share = (model->share + drawn * model->weight) / jobs;
    }
    return true;
}

static bool load(traffic *t) {
    sf_workload *workload = t->workload;
    if (!read_shared(t)) return false;
    for (int32_t i = 0; i < workload->model_count; i++)
        if (workload->models[i].arrivals && !read_own(t, i)) return false;
    const sf_section *section = &workload->sections->workload;
    if (t->count == 0)
        return sf_refuse(section, sf_section_find(section, "arrivals"), t->loader->error,
                         "no request of the trace goes to a model; check each `match`");
    bool has_shared_rate = workload->arrivals.jobs != 0 && workload->arrivals.kind != SF_CLOSED;
    const sf_entry *rate = sf_section_find(section, "rate");
    bool is_scaled = !has_shared_rate && rate && rate->line == 0;
    if (is_scaled && !scale_own_rates(t)) return false;
    choose_lengths(t);
    for (size_t i = 0; i < t->count; i++)
        if (!settle(t, &t->sources[i])) return false;
    warn_of_early_ends(t);
    workload->closed = total_rate(t) == 0;
    workload->rate = has_shared_rate ? rate_of(&workload->arrivals)
                     : is_scaled     ? workload->arrivals.rate
                                     : NAN;
    if (isnan(workload->rate) && !workload->closed) workload->rate = total_rate(t);
    return settle_shares(t);
}

bool sf_traffic_load(const sf_loader *loader, sf_workload *workload) {
    traffic t = {loader, workload};
    t.sources = calloc((size_t)workload->model_count + 1, sizeof *t.sources);
    bool ok = t.sources ? load(&t) : sf_no_memory(loader->error);
    free(t.sources);
    return ok;
}
