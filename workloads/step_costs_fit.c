// Fits the cost model by least squares, on each sample's error as a part of its time.
#include "base/array.h"
#include "base/hash.h"
#include "base/units.h"
#include "workloads/step_costs.h"

#include <gsl/gsl_multifit.h>
#include <gsl/gsl_sort_double.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

// Matrix products go in tiles, so their time rises in stairs: knots must be close to follow it.
static const double least_knot_ratio = 1.1;
// Of bends in the curve. It only settles what few samples leave open.
static const double bend_weight = 1e-3;
// Few samples can be matched exactly by a huge term and a falling curve. So a term that takes all
// of some sample's time counts as much as one sample that is this far off.
static const double term_weight = 0.05;
static const double most_mean_error = 0.15;

static int64_t tokens_of(const sf_step_sample *sample) {
    return sample->prefill_tokens + sample->decodes;
}

// Whether two samples tell one cost apart from the others.
static bool shows_prefill(const sf_step_sample *a, const sf_step_sample *b) {
    return a->prefill_tokens > 0 && b->prefill_tokens >= 2 * a->prefill_tokens;
}

static bool shows_batching(const sf_step_sample *a, const sf_step_sample *b) {
    return a->prefill_tokens == 0 && b->prefill_tokens == 0 && b->decodes >= 2 * a->decodes;
}

static bool shows_context(const sf_step_sample *a, const sf_step_sample *b) {
    return a->decodes > 0 && b->decodes > 0 &&
           b->decode_context / b->decodes > 3 * (a->decode_context / a->decodes) / 2;
}

static bool check_coverage(const sf_step_sample *samples, size_t count, sf_error *error) {
    static const struct {
        bool (*shows)(const sf_step_sample *, const sf_step_sample *);
        const char *advice;
    } needs[] = {
        {shows_prefill, "a short and a long prompt, such as 256 and 2048 prefill_tokens"},
        {shows_batching, "steps with no prompt, for few and for many decodes, such as 1 and 64"},
        {shows_context,
         "decodes with short and with long contexts, such as 512 and 2048 tokens each"},
    };
    for (size_t need = 0; need < SF_COUNT(needs); need++) {
        bool shown = false;
        for (size_t i = 0; i < count && !shown; i++)
            for (size_t j = 0; j < count && !shown; j++)
                shown = needs[need].shows(&samples[i], &samples[j]);
        if (!shown)
            return sf_bad_input(error, "too few samples of steps; also measure %s",
                                needs[need].advice);
    }
    return true;
}

static bool place_knots(const sf_step_sample *samples, size_t count, sf_step_costs *costs) {
    double *tokens = calloc(count, sizeof *tokens);
    if (!tokens) return false;
    for (size_t i = 0; i < count; i++) tokens[i] = (double)tokens_of(&samples[i]);
    gsl_sort(tokens, 1, count);
    double ratio =
        fmax(least_knot_ratio, pow(tokens[count - 1] / tokens[0], 1.0 / (SF_MOST_KNOTS - 2)));
    double *knots = costs->knot_tokens;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || tokens[i] >= ratio * knots[costs->knot_count - 1])
            knots[costs->knot_count++] = tokens[i];
    if (costs->knot_count == 1) costs->knot_count++;
    knots[costs->knot_count - 1] = tokens[count - 1];
    free(tokens);
    return true;
}

// The unknowns are the knots' times and then the terms. A term that is not `used` stays 0.
static void fill_row(const sf_step_costs *costs, const sf_step_sample *sample, const bool *used,
                     double *row) {
    const double *at = costs->knot_tokens;
    double tokens = (double)tokens_of(sample), weight = 1 / (double)sample->duration_ns;
    int32_t low = 0;
    while (low + 2 < costs->knot_count && at[low + 1] <= tokens) low++;
    double part = (tokens - at[low]) / (at[low + 1] - at[low]);
    row[low] = weight * (1 - part);
    row[low + 1] = weight * part;
    sf_step_work work = sf_step_work_of(sample);
    double *units = row + costs->knot_count;
    sf_attention_units(&work, units);
    for (int term = 0; term < SF_ATTENTION_TERMS; term++) units[term] *= used[term] ? weight : 0;
}

// How far an inner knot lies off the line through its neighbours.
static void fill_bend(const sf_step_costs *costs, int32_t knot, double typical_ns, double *row) {
    const double *at = costs->knot_tokens;
    double part = (at[knot] - at[knot - 1]) / (at[knot + 1] - at[knot - 1]);
    double weight = bend_weight / typical_ns;
    row[knot - 1] = weight * (1 - part);
    row[knot] = -weight;
    row[knot + 1] = weight * part;
}

// The samples that check_coverage asks for settle the cost of the decodes' context by themselves.
static void fill_restraints(double *cells, size_t count, size_t knots) {
    size_t columns = knots + SF_ATTENTION_TERMS;
    for (size_t column = knots; column < columns; column++) {
        double *restraint = &cells[(count + column) * columns + column];
        for (size_t i = 0; column - knots != SF_TERM_DECODE_CONTEXT && i < count; i++)
            *restraint = fmax(*restraint, term_weight * cells[i * columns + column]);
    }
}

static bool solve(const sf_step_sample *samples, size_t count, const bool *used,
                  sf_step_costs *costs) {
    size_t knots = (size_t)costs->knot_count, columns = knots + SF_ATTENTION_TERMS;
    size_t rows = count + columns; // the samples, and a bend or a restraint for each unknown
    double *cells = calloc((rows + columns + 1) * columns + rows, sizeof *cells);
    gsl_multifit_linear_workspace *space = cells ? gsl_multifit_linear_alloc(rows, columns) : NULL;
    if (space) {
        double *covariance = cells + rows * columns, *solution = covariance + columns * columns;
        double *ones = solution + columns, typical_ns = 0, squares;
        for (size_t i = 0; i < count; i++) {
            fill_row(costs, &samples[i], used, cells + i * columns);
            ones[i] = 1;
            typical_ns += (double)samples[i].duration_ns / (double)count;
        }
        for (size_t knot = 1; knot + 1 < knots; knot++)
            fill_bend(costs, (int32_t)knot, typical_ns, cells + (count + knot) * columns);
        fill_restraints(cells, count, knots);
        gsl_matrix_view x = gsl_matrix_view_array(cells, rows, columns);
        gsl_matrix_view spread = gsl_matrix_view_array(covariance, columns, columns);
        gsl_vector_view y = gsl_vector_view_array(ones, rows);
        gsl_vector_view found = gsl_vector_view_array(solution, columns);
        gsl_multifit_linear_tsvd(&x.matrix, &y.vector, 1e-9, &found.vector, &spread.matrix,
                                 &squares, &(size_t){0}, space);
        for (size_t i = 0; i < knots; i++) costs->knot_ns[i] = solution[i];
        for (size_t term = 0; term < SF_ATTENTION_TERMS; term++)
            costs->term_ns[term] = used[term] ? solution[knots + term] : 0;
        gsl_multifit_linear_free(space);
    }
    free(cells);
    return space;
}

// More work never takes less time, so a term that comes out negative is left out.
static bool solve_without_negative_terms(const sf_step_sample *samples, size_t count,
                                         sf_step_costs *costs) {
    bool used[SF_ATTENTION_TERMS];
    for (int term = 0; term < SF_ATTENTION_TERMS; term++) used[term] = true;
    for (;;) {
        if (!solve(samples, count, used, costs)) return false;
        int term = SF_ATTENTION_TERMS - 1;
        while (term >= 0 && costs->term_ns[term] >= 0) term--;
        if (term < 0) return true;
        used[term] = false;
    }
}

static bool check_fit(const sf_step_sample *samples, size_t count, sf_step_costs *costs,
                      sf_error *error) {
    const sf_step_sample *worst = samples;
    for (const sf_step_sample *sample = samples; sample < samples + count; sample++) {
        sf_step_work work = sf_step_work_of(sample);
        double off = fabs((double)sf_step_cost_ns(costs, &work) / (double)sample->duration_ns - 1);
        costs->mean_error += off / (double)count;
        if (off > costs->worst_error) worst = sample;
        costs->worst_error = fmax(costs->worst_error, off);
        costs->most_tokens = sf_max(costs->most_tokens, tokens_of(sample));
        costs->most_prefill_context = sf_max(costs->most_prefill_context, sample->prefill_context);
        costs->most_decode_context = sf_max(costs->most_decode_context, sample->decode_context);
    }
    if (costs->mean_error > most_mean_error)
        return sf_bad_input(error,
                            "the samples contradict each other: the best fit is %.0f%% off on "
                            "average. Measure again on an idle GPU, starting with the step of "
                            "%" PRId64 " prefill tokens and %" PRId64 " decodes that took %s",
                            100 * costs->mean_error, worst->prefill_tokens, worst->decodes,
                            sf_rough_duration(worst->duration_ns).text);
    sf_step_work longest = {0};
    for (int32_t i = 0; i < costs->knot_count; i++) {
        sf_step_work work = {0};
        sf_step_add_chunk(&work, (int64_t)costs->knot_tokens[i], 0);
        if (2 * sf_step_cost_ns(costs, &work) < sf_step_cost_ns(costs, &longest) && i > 0)
            return sf_bad_input(error,
                                "the samples contradict each other: a step of %" PRId64
                                " tokens takes under half the time of one of %" PRId64
                                ". Measure both again, and check the unit of their durations",
                                work.prefill_tokens, longest.prefill_tokens);
        if (i == 0 || sf_step_cost_ns(costs, &work) > sf_step_cost_ns(costs, &longest))
            longest = work;
    }
    return true;
}

bool sf_step_costs_fit(const sf_step_sample *samples, size_t count, sf_step_costs *costs,
                       sf_error *error) {
    *costs = (sf_step_costs){.hash = sf_hash_bytes(SF_HASH_START, samples, count * sizeof *samples),
                             .samples = samples,
                             .sample_count = (int64_t)count};
    for (size_t i = 0; i < count; i++)
        if (tokens_of(&samples[i]) < 1 || samples[i].duration_ns < 1)
            return sf_bad_input(error, "sample %zu has no tokens or takes no time", i + 1);
    if (!check_coverage(samples, count, error)) return false;
    if (!place_knots(samples, count, costs) || !solve_without_negative_terms(samples, count, costs))
        return sf_no_memory(error);
    return check_fit(samples, count, costs, error);
}
