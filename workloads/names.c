#include "workloads/names.h"

#include "traces/text/bad_rows.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

// `list` has commas between its patterns.
static bool matches_any(const char *list, const char *name) {
    char *copy = list ? strdup(list) : NULL;
    bool found = false;
    for (char *rest = copy; rest && !found;)
        found = fnmatch(sf_trim(strsep(&rest, ",")), name, FNM_CASEFOLD) == 0;
    free(copy);
    return found;
}

int32_t sf_workload_find_model(const sf_workload *workload, const char *name) {
    const sf_section *section = sf_sections_model(workload->sections, name);
    return section ? section->model : -1;
}

int32_t sf_match_name(const sf_workload *workload, const char *name) {
    int32_t model = sf_workload_find_model(workload, name);
    for (int32_t i = 0; model < 0 && i < workload->model_count; i++)
        if (matches_any(workload->models[i].match, name)) model = i;
    return model;
}

static const char *suggest_model(const sf_workload *workload, sf_suggestion *suggestion) {
    for (int32_t i = 0; i < workload->model_count; i++)
        sf_suggest(suggestion, workload->models[i].name);
    return suggestion->text;
}

bool sf_place_name(const sf_workload *workload, const char *name, int32_t *model, sf_error *error) {
    if ((*model = sf_match_name(workload, name)) >= 0) return true;
    const sf_section *section = &workload->sections->workload;
    const char *rule = workload->unmatched;
    if (!rule || strcasecmp(rule, "refuse") == 0)
        return sf_refuse(section, sf_section_find(section, "arrivals"), error,
                         "the trace names the model \"%.200s\", which has no section; add "
                         "[model %.200s], give a model a `match` pattern, set `unmatched` to skip, "
                         "share or a model, or ignore names with `model_column = none`%s",
                         name, name, suggest_model(workload, &(sf_suggestion){.typed = name}));
    if ((*model = sf_workload_find_model(workload, rule)) >= 0) return true;
    *model = strcasecmp(rule, "share") == 0 ? SF_BY_SHARE : SF_SKIPPED;
    return *model == SF_BY_SHARE || strcasecmp(rule, "skip") == 0 ||
           sf_refuse(section, sf_section_find(section, "unmatched"), error,
                     "unmatched: \"%.200s\" is not refuse, skip, share or a model%s", rule,
                     suggest_model(workload, &(sf_suggestion){.typed = rule}));
}

// A model's own trace gives it the requests that it matches; all of them if it has no `match` and
// the trace never names it.
static void place_own_names(const sf_workload *workload, int32_t owner,
                            const sf_arrival_trace *trace, int32_t *places) {
    const sf_model *model = &workload->models[owner];
    bool selects = model->match;
    for (int32_t i = 0; i < trace->model_count; i++) {
        const char *name = trace->model_names[i];
        bool own = strcmp(name, model->name) == 0 || matches_any(model->match, name);
        places[i] = own ? owner : SF_SKIPPED;
        selects |= own;
    }
    for (int32_t i = 0; !selects && i < trace->model_count; i++) places[i] = owner;
}

static bool warn_of_skipped(const sf_loader *loader, const sf_arrival_trace *trace,
                            const int32_t *places) {
    int64_t *counts = calloc((size_t)trace->model_count, sizeof *counts), skipped = 0;
    if (!counts) return sf_no_memory(loader->error);
    int32_t commonest = 0;
    for (size_t i = 0; i < trace->request_count; i++) {
        int32_t name = trace->requests[i].model;
        if (places[name] != SF_SKIPPED) continue;
        skipped++;
        if (++counts[name] > counts[commonest]) commonest = name;
    }
    char cause[256] = "they have no model";
    if (strcmp(trace->model_names[commonest], SF_NO_MODEL) != 0)
        snprintf(cause, sizeof cause, "no model matches \"%.200s\"", trace->model_names[commonest]);
    if (skipped > 0)
        sf_warn(loader->caveats, "skipped %" PRId64 " of the trace's %zu requests: %s%s", skipped,
                trace->request_count, cause, counts[commonest] < skipped ? ", among others" : "");
    free(counts);
    return true;
}

// A mistyped pattern would else lighten the load, and so help a run to meet its objectives.
static void warn_of_idle_models(const sf_loader *loader, const sf_workload *workload,
                                const sf_arrival_trace *trace, const int32_t *places) {
    for (int32_t index = 0; index < workload->model_count; index++) {
        const sf_model *model = &workload->models[index];
        bool idle = model->match && !model->arrivals;
        for (int32_t i = 0; idle && i < trace->model_count; i++) idle = places[i] != index;
        if (idle) sf_warn(loader->caveats, "%s.match takes none of the trace's names", model->name);
    }
}

// A model with arrivals of its own takes none of the shared trace's requests.
static void skip_replaced(const sf_loader *loader, const sf_workload *workload,
                          const sf_arrival_trace *trace, int32_t *places) {
    for (size_t i = 0; i < trace->request_count; i++) {
        int32_t name = trace->requests[i].model;
        if (places[name] < 0 || !workload->models[places[name]].arrivals) continue;
        sf_warn(loader->caveats,
                "model \"%.200s\" has arrivals of its own, in place of the trace's \"%.200s\"",
                workload->models[places[name]].name, trace->model_names[name]);
        places[name] = SF_SKIPPED;
    }
}

// With no rule for them, a few requests that name no model are skipped, as bad rows are.
static bool place_unnamed(const sf_workload *workload, const sf_arrival_trace *trace, int32_t name,
                          int32_t *place, sf_error *error) {
    const char *rule = workload->unmatched;
    if (sf_match_name(workload, SF_NO_MODEL) >= 0 || (rule && strcasecmp(rule, "refuse") != 0))
        return sf_place_name(workload, SF_NO_MODEL, place, error);
    int64_t count = 0;
    for (size_t i = 0; i < trace->request_count; i++) count += trace->requests[i].model == name;
    *place = SF_SKIPPED;
    const sf_section *section = &workload->sections->workload;
    return (!rule && sf_rows_are_few(count, (int64_t)trace->request_count - count)) ||
           sf_refuse(section, sf_section_find(section, "arrivals"), error,
                     "%" PRId64 " of the trace's %zu requests have no model; set `unmatched` to "
                     "skip, share or a model, or ignore names with `model_column = none`",
                     count, trace->request_count);
}

static bool place_shared_names(const sf_loader *loader, const sf_workload *workload,
                               const sf_arrival_trace *trace, int32_t *places) {
    for (int32_t i = 0; i < trace->model_count; i++)
        if (!(strcmp(trace->model_names[i], SF_NO_MODEL) == 0
                  ? place_unnamed(workload, trace, i, &places[i], loader->error)
                  : sf_place_name(workload, trace->model_names[i], &places[i], loader->error)))
            return false;
    if (trace->model_count == 0) return true;
    if (!warn_of_skipped(loader, trace, places)) return false;
    warn_of_idle_models(loader, workload, trace, places);
    skip_replaced(loader, workload, trace, places);
    return true;
}

static void warn_of_unused_patterns(const sf_workload *workload, int32_t owner,
                                    const sf_warnings *warnings) {
    for (int32_t i = 0; i < workload->model_count; i++) {
        const sf_model *model = &workload->models[i];
        if (model->match && owner == (model->arrivals ? i : SF_BY_SHARE))
            sf_warn(warnings, "%s.match is unused: the trace names no models; see `model_column`",
                    model->name);
    }
}

bool sf_requests_take(const sf_loader *loader, const sf_workload *workload, int32_t owner,
                      sf_process *process) {
    const sf_arrival_trace *trace = process->trace;
    if (trace->model_count == 0 && trace->request_count > 0)
        warn_of_unused_patterns(workload, owner, loader->warnings);
    int32_t *places = calloc((size_t)trace->model_count + 1, sizeof *places);
    process->requests = calloc(trace->request_count + 1, sizeof *process->requests);
    bool ok = places && process->requests ? true : sf_no_memory(loader->error);
    if (ok && owner == SF_BY_SHARE)
        ok = place_shared_names(loader, workload, trace, places);
    else if (ok)
        place_own_names(workload, owner, trace, places);
    process->jobs = 0;
    for (size_t i = 0; ok && i < trace->request_count; i++) {
        sf_request request = trace->requests[i];
        request.model = request.model < 0 ? owner : places[request.model];
        if (request.model != SF_SKIPPED) process->requests[process->jobs++] = request;
    }
    free(places);
    return ok;
}
