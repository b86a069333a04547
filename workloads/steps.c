// Gives jobs their phases, and finds the means that estimates come from.
#include "base/array.h"
#include "workloads/requests.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

// Enough to tell how often a drawn size takes each profile, to a percent.
enum { SIZE_DRAWS = 10000 };

static sf_phase term_phase(const sf_steps *steps, int32_t term, int64_t size, int32_t count) {
    const sf_term *own = &steps->terms[term];
    int32_t profile = own->first_profile, last = profile + own->profile_count - 1;
    while (profile < last && steps->uses[profile].size < size) profile++;
    bool known = steps->exact || (own->count.kind == SF_CONSTANT && count == own->mean_count);
    return (sf_phase){profile, count, known ? 0 : own->mean_count};
}

sf_phase sf_term_choice(const sf_steps *steps, int32_t term, int64_t size, int32_t count) {
    sf_phase typical = steps->typical[term];
    sf_phase phase = term_phase(steps, term, size < 0 ? steps->uses[typical.profile].size : size,
                                count < 0 ? typical.steps : count);
    if (steps->terms[term].is_sized && phase.steps > 0 && size > steps->uses[phase.profile].size)
        phase.profile = SF_TOO_LARGE;
    return phase;
}

void sf_steps_draw(const sf_steps *steps, sf_request_row row, gsl_rng *stream, sf_phase *phases) {
    for (int32_t i = 0; i < steps->term_count; i++) {
        int64_t size = sf_quantity_value(&steps->terms[i].size, row, stream);
        int64_t count = sf_quantity_value(&steps->terms[i].count, row, stream);
        phases[i] = term_phase(steps, i, size, (int32_t)count);
    }
}

double sf_mean_steps(const sf_steps *steps, int32_t profile) {
    return steps->uses ? steps->uses[profile].mean_steps : 1;
}

// Sums over some of a model's jobs.
typedef struct census {
    sf_steps *steps;
    gsl_rng *stream;
    int64_t jobs;
    int64_t oversized[SF_MOST_TERMS], largest[SF_MOST_TERMS];
} census;

static bool count_job(void *context, sf_request_row row, sf_error *error) {
    census *sums = context;
    sf_steps *steps = sums->steps;
    double total = 0;
    for (int32_t i = 0; i < steps->term_count; i++) {
        sf_term *term = &steps->terms[i];
        if (!sf_quantity_check(&term->size, row, error) ||
            !sf_quantity_check(&term->count, row, error))
            return false;
        int64_t size = sf_quantity_value(&term->size, row, sums->stream);
        double count = sf_quantity_mean(&term->count, row);
        sf_profile_use *use = &steps->uses[term_phase(steps, i, size, 0).profile];
        use->mean_steps += count;
        term->mean_count += count;
        total += count;
        sums->oversized[i] += use->size > 0 && size > use->size;
        sums->largest[i] = sf_max(sums->largest[i], size);
    }
    sums->jobs++;
    return total > 0 ||
           sf_bad_input(error, "a job would have no steps; add one that every job has");
}

static bool count_draws(census *sums, sf_error *error) {
    bool drawn = false;
    for (int32_t i = 0; i < sums->steps->term_count; i++)
        drawn |= sf_quantity_is_drawn(&sums->steps->terms[i].size);
    for (int i = 0; i < (drawn ? SIZE_DRAWS : 1); i++)
        if (!count_job(sums, (sf_request_row){0}, error)) return false;
    return true;
}

static sf_phase typical_phase(const sf_steps *steps, int32_t index) {
    const sf_term *term = &steps->terms[index];
    const sf_profile_use *uses = &steps->uses[term->first_profile], *commonest = uses;
    for (int32_t i = 1; i < term->profile_count; i++)
        if (uses[i].mean_steps > commonest->mean_steps) commonest = &uses[i];
    int32_t count = (int32_t)fmax(round(term->mean_count), index == 0);
    return term_phase(steps, index, commonest->size, count);
}

static void conclude(const census *sums, const char *model, const sf_warnings *warnings) {
    sf_steps *steps = sums->steps;
    double jobs = fmax((double)sums->jobs, 1);
    for (int32_t i = 0; i < steps->use_count; i++) steps->uses[i].mean_steps /= jobs;
    for (int32_t i = 0; i < steps->term_count; i++) {
        sf_term *term = &steps->terms[i];
        term->mean_count /= jobs;
        steps->typical[i] = typical_phase(steps, i);
        term->oversized = sums->oversized[i] > 0;
        if (term->oversized)
            sf_warn(warnings,
                    "%.3g%% of the jobs of \"%s\" are larger than %s (up to %" PRId64
                    ") and take only its time; add a larger profile",
                    100 * (double)sums->oversized[i] / jobs, model,
                    steps->uses[term->first_profile + term->profile_count - 1].name,
                    sums->largest[i]);
    }
}

static const char *first_column(const sf_steps *steps) {
    for (int32_t i = 0; i < steps->term_count; i++) {
        const sf_term *term = &steps->terms[i];
        if (term->size.column) return term->size.column;
        if (term->count.column) return term->count.column;
    }
    return NULL;
}

bool sf_steps_settle(const sf_loader *loader, sf_workload *workload, int32_t index) {
    sf_model *model = &workload->models[index];
    if (model->steps.term_count == 0) return true;
    sf_error *error = loader->error;
    const sf_section *section = sf_sections_model(workload->sections, model->name);
    const sf_entry *entry = sf_section_find(section, "steps");
    const sf_process *process = model->arrivals ? model->arrivals : &workload->arrivals;
    const char *column = first_column(&model->steps);
    if (column && !process->trace)
        return sf_refuse(section, entry, error,
                         "steps: \"%.200s\" would be a column of an arrival trace, and model "
                         "\"%.200s\" has none; add `arrivals = FILE` to it or to [workload], or "
                         "write a number, " SF_DISTRIBUTIONS,
                         column, model->name);
    census sums = {&model->steps, sf_random_stream(0, "census", NULL)};
    if (!sums.stream) return sf_no_memory(error);
    bool ok = column ? sf_requests_visit(process, index, count_job, &sums, error)
                     : count_draws(&sums, error);
    gsl_rng_free(sums.stream);
    if (ok) conclude(&sums, model->name, loader->caveats);
    return ok || sf_fail_at(error, "steps") || sf_blame(section, entry, error);
}

void sf_steps_free(sf_steps *steps) {
    for (int32_t i = 0; i < steps->term_count; i++) {
        free(steps->terms[i].name);
        free(steps->terms[i].size.column);
        free(steps->terms[i].count.column);
    }
    for (int32_t i = 0; i < steps->use_count; i++) free(steps->uses[i].name);
    free(steps->terms);
    free(steps->uses);
    free(steps->typical);
    *steps = (sf_steps){0};
}
