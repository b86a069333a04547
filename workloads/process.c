#include "base/array.h"
#include "base/options.h"
#include "workloads/keys.h"
#include "workloads/loader.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { MOST_JOBS = 1000000000, LONGEST_YEARS = 100 };

static const char *const kind_names[] = {"lognormal", "poisson", "uniform", "closed", "trace"};

const char *sf_process_kind_name(sf_process_kind kind) {
    return kind_names[kind];
}

static const sf_entry *first_arrival_key(const sf_section *section) {
    for (size_t i = 0; i < section->count; i++)
        if (sf_is_arrival_key(section->entries[i].key)) return &section->entries[i];
    return NULL;
}

bool sf_has_own_arrivals(const sf_section *section) {
    return first_arrival_key(section);
}

static sf_process_kind find_kind(const sf_section *section) {
    const sf_entry *entry = sf_section_find(section, "arrivals");
    if (!entry && sf_section_find(section, "clients")) return SF_CLOSED;
    if (!entry) return sf_section_find(section, "sigma") ? SF_LOGNORMAL : SF_POISSON;
    sf_process_kind kind = 0;
    while (kind < SF_TRACE && strcasecmp(entry->value, kind_names[kind]) != 0) kind++;
    return kind;
}

static bool is_for_trace(const char *key) {
    return sf_option_find(sf_arrival_trace_keys, key) || sf_option_find(sf_shaping_keys, key) ||
           strcmp(key, "unmatched") == 0;
}

// What the key is for, if it is not for this kind of arrivals; else NULL.
static const char *other_use(const char *key, sf_process_kind kind) {
    if (strcmp(key, "sigma") == 0 && kind != SF_LOGNORMAL) return "lognormal arrivals";
    if (strcmp(key, "clients") == 0 && kind != SF_CLOSED) return "closed arrivals";
    if (strcmp(key, "rate") == 0 && kind == SF_CLOSED) return "arrivals that are not closed";
    if (is_for_trace(key) && kind != SF_TRACE) return "an arrival trace";
    return NULL;
}

// Keys for another kind of arrivals are dropped; a file's silently, if an override chose the kind.
// Otherwise a trace's key is an error, since the trace itself must have been left out.
static bool drop_unused_keys(const sf_loader *loader, sf_section *section, sf_process_kind kind,
                             bool rate_is_total) {
    const sf_entry *arrivals = sf_section_find(section, "arrivals");
    bool overridden = arrivals && arrivals->line == 0;
    for (size_t i = section->count; i-- > 0;) {
        sf_entry *entry = &section->entries[i];
        const char *use = other_use(entry->key, kind);
        if (!use || (rate_is_total && strcmp(entry->key, "rate") == 0)) continue;
        if (!overridden && is_for_trace(entry->key))
            return sf_refuse(section, entry, loader->error,
                             "%s applies only to %s, and these are %s; remove it, or change "
                             "`arrivals`",
                             entry->key, use, kind_names[kind]);
        if (entry->line == 0)
            sf_warn(loader->warnings, "%s is unused: it applies only to %s", entry->key, use);
        else if (!overridden)
            sf_warn(loader->warnings, "%s:%d: %s is unused: it applies only to %s", section->path,
                    entry->line, entry->key, use);
        sf_section_remove(section, entry);
    }
    return true;
}

// An override of `jobs` or `duration` takes the place of the file's other one.
static bool keep_one_length(sf_section *section, sf_error *error) {
    sf_entry *jobs = sf_section_find(section, "jobs");
    sf_entry *duration = sf_section_find(section, "duration");
    if (!jobs || !duration) return true;
    if ((jobs->line == 0) == (duration->line == 0))
        return sf_refuse(section, jobs > duration ? jobs : duration, error,
                         "jobs and duration are both set; keep one");
    sf_section_remove(section, jobs->line ? jobs : duration);
    return true;
}

bool sf_process_check_span(const sf_section *section, const sf_process *process, sf_error *error) {
    return (double)process->jobs / process->rate < LONGEST_YEARS * 365 * 86400.0 ||
           sf_refuse(section, sf_section_find(section, "rate"), error,
                     "%" PRId64 " jobs at this rate take over %d years; raise the rate",
                     process->jobs, LONGEST_YEARS);
}

static bool refuse_missing_rate(const sf_section *section, sf_process_kind kind, sf_error *error) {
    const sf_entry *arrivals = sf_section_find(section, "arrivals");
    const sf_entry *cause = section->name && !arrivals ? first_arrival_key(section) : NULL;
    if (cause)
        return sf_refuse(
            section, cause, error,
            "%s gives model \"%.200s\" arrivals of its own, and they have no rate; add "
            "`rate` to the model, or move %s to [workload]",
            cause->key, section->name, cause->key);
    return sf_refuse(section, arrivals, error,
                     "%s arrivals need a rate in %s, such as `rate = 1000`", kind_names[kind],
                     section->name ? "their model" : "[workload]");
}

bool sf_process_settle(const sf_section *section, sf_process *process, sf_error *error) {
    if (process->kind == SF_CLOSED) return true;
    if (isnan(process->rate)) return refuse_missing_rate(section, process->kind, error);
    if (process->duration_ns != SF_NEVER) {
        // The nudge keeps a product that should be whole from being rounded up.
        double jobs = ceil(process->rate * (double)process->duration_ns / 1e9 * (1 - 1e-14));
        if (jobs > MOST_JOBS)
            return sf_refuse(section, sf_section_find(section, "duration"), error,
                             "at a rate of %g this duration holds over %d jobs; set `jobs` instead",
                             process->rate, MOST_JOBS);
        process->jobs = (int64_t)jobs;
    }
    return sf_process_follows(process) || sf_process_check_span(section, process, error);
}

static bool refuse_arrivals(const sf_section *section, const sf_entry *entry, sf_error *error) {
    sf_suggestion suggestion = {.typed = entry->value};
    for (sf_process_kind kind = 0; kind < SF_TRACE; kind++)
        sf_suggest(&suggestion, kind_names[kind]);
    return sf_refuse(section, entry, error,
                     "arrivals: \"%.200s\" is not lognormal, poisson, uniform, closed or a file%s",
                     entry->value, suggestion.text);
}

// Adds the column to the list, which ends with NULL, unless it is there.
static void place_column(sf_quantity *quantity, const char **columns) {
    if (!quantity->column) return;
    size_t i = 0;
    while (columns[i] && strcmp(columns[i], quantity->column) != 0) i++;
    columns[i] = quantity->column;
    quantity->column_index = i;
}

// The columns that the steps or tokens of the section's models name. The caller frees the list.
static const char **list_columns(const sf_section *section, sf_model *models, int32_t count) {
    const char **columns = calloc((size_t)count * SF_MOST_TERMS * 2 + 1, sizeof *columns);
    for (sf_model *model = models; columns && model < models + count; model++) {
        if (model->arrivals && !section->name) continue;
        if (model->tokens) {
            place_column(&model->tokens->prompt, columns);
            place_column(&model->tokens->output, columns);
            place_column(&model->tokens->prefix_ids, columns);
        }
        for (int32_t i = 0; i < model->steps.term_count; i++) {
            place_column(&model->steps.terms[i].size, columns);
            place_column(&model->steps.terms[i].count, columns);
        }
    }
    return columns;
}

static bool read_trace(const sf_loader *loader, const sf_section *section, sf_model *models,
                       int32_t count, sf_process *process) {
    sf_error *error = loader->error;
    const sf_entry *entry = sf_section_find(section, "arrivals");
    char *path = sf_entry_path(section, entry, entry->value);
    const char **columns = list_columns(section, models, count);
    sf_settings keys = {0};
    if (!path || !columns) {
        sf_no_memory(error);
    } else if (!strpbrk(entry->value, "./") && access(path, F_OK) != 0) {
        refuse_arrivals(section, entry, error);
    } else if (sf_section_select(section, sf_arrival_trace_keys, &keys, error)) {
        process->trace =
            sf_inputs_trace(loader->inputs, path, &keys, columns, loader->warnings, error);
        if (!process->trace) sf_blame(section, entry, error);
    }
    sf_settings_free(&keys);
    free(columns);
    free(path);
    return process->trace;
}

// Beside a closed loop in [workload], an override of `rate` is for the models' own arrivals.
static bool overrides_total_rate(const sf_section *section, const sf_model *models, int32_t count) {
    const sf_entry *rate = sf_section_find(section, "rate");
    if (section->name || !rate || rate->line) return false;
    for (int32_t i = 0; i < count; i++)
        if (models[i].arrivals) return true;
    return false;
}

bool sf_process_load(const sf_loader *loader, sf_section *section, sf_model *models, int32_t count,
                     sf_process *process) {
    sf_error *error = loader->error;
    *process =
        (sf_process){find_kind(section), .rate = NAN, .jobs = SF_ALL, .duration_ns = SF_NEVER};
    if (loader->inputs->outside_jobs && !sf_section_find(section, "arrivals") &&
        !sf_section_find(section, "rate"))
        process->kind = SF_CLOSED;
    if (process->kind == SF_TRACE && !read_trace(loader, section, models, count, process))
        return false;
    if (!drop_unused_keys(loader, section, process->kind,
                          overrides_total_rate(section, models, count)) ||
        !keep_one_length(section, error) ||
        !sf_section_fill(section, sf_process_keys, process, error) ||
        !sf_section_fill(section, sf_shaping_keys, process, error) ||
        !sf_section_fill(section, sf_own_seed_key, process, error))
        return false;
    return process->rate != 0 ||
           sf_refuse(section, sf_section_find(section, "rate"), error, "rate must be above 0");
}
