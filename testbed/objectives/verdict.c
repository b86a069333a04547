#include "testbed/objectives/verdict.h"

#include "analysis/fleet.h"
#include "analysis/jobs.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_WINDOWS = 20, LEAST_WINDOW_JOBS = 20 };

const char *sf_answer_name(sf_answer answer) {
    return (const char *const[]){"pass", "inconclusive", "fail"}[answer];
}

const char *sf_verdict_name(const sf_verdict *verdict) {
    return verdict->elsewhere ? "elsewhere" : sf_answer_name(verdict->answer);
}

// The least of 1, 2, 5, 10, 20 ... that cuts the span into few enough windows.
static int64_t window_length_ns(double span_ns, size_t jobs) {
    double windows = fmax(fmin(MOST_WINDOWS, floor((double)jobs / LEAST_WINDOW_JOBS)), 1);
    int64_t length_ns = SF_US;
    for (int i = 0; (double)length_ns * windows <= span_ns && length_ns < SF_NEVER / 3; i++)
        length_ns = i % 3 == 1 ? length_ns / 2 * 5 : length_ns * 2;
    return length_ns;
}

// Reorders the values of each window.
static sf_worst_window find_worst(const sf_objective *objective, sf_samples *values,
                                  const double *arrivals_ns) {
    int64_t length_ns =
        window_length_ns(arrivals_ns[values->count - 1] - arrivals_ns[0], values->count);
    sf_worst_window worst = {0};
    for (size_t first = 0, end; first < values->count; first = end) {
        int64_t from_ns = (int64_t)arrivals_ns[first] / length_ns * length_ns;
        for (end = first + 1;
             end < values->count && (int64_t)arrivals_ns[end] - from_ns < length_ns;)
            end++;
        double value_ns = sf_statistic(objective->fraction, values->values + first, end - first);
        if (worst.jobs == 0 || value_ns > worst.value_ns)
            worst =
                (sf_worst_window){from_ns, from_ns + length_ns, (int64_t)(end - first), value_ns};
    }
    return worst;
}

static void decide(const sf_objective *objective, bool overloaded, sf_verdict *verdict) {
    sf_measurement *measured = &verdict->measured;
    double allowance = verdict->allowance.total;
    measured->low_ns /= 1 + allowance;
    measured->high_ns = allowance < 1 ? measured->high_ns / (1 - allowance) : INFINITY;
    verdict->headroom = 1 - measured->value_ns / (double)objective->limit_ns;
    if (verdict->doubts.count > 0) return;
    if (!sf_objective_is_met(objective, measured->low_ns))
        verdict->answer = SF_FAIL;
    else if (sf_objective_is_met(objective, measured->high_ns) && !overloaded &&
             measured->jobs >= verdict->least_jobs)
        verdict->answer = SF_PASS;
}

bool sf_verdict_reach(const sf_objective *objective, sf_database *database, const sf_summary *run,
                      sf_verdict *verdict, sf_error *error) {
    sf_basis basis = sf_basis_of(&run->run);
    *verdict = (sf_verdict){
        .answer = SF_INCONCLUSIVE,
        .measured = {0, NAN, NAN, NAN},
        .headroom = NAN,
        .doubts = basis.doubts,
        .least_jobs = objective->fraction < 1 ? (int64_t)sf_objective_least_jobs(objective) : 1,
    };
    int32_t model = objective->model ? sf_model_index(&run->run, objective->model) : -1;
    verdict->elsewhere = model >= 0 && !sf_run_holds(&run->run, model);
    if (verdict->elsewhere) {
        verdict->answer = SF_PASS;
        verdict->least_jobs = 0;
        return true;
    }
    sf_samples values = {0}, arrivals_ns = {0};
    bool ok = sf_allowance_find(objective, database, run, &basis, &verdict->allowance, error) &&
              sf_objective_read(objective, database, run, &values, &arrivals_ns, error);
    double *scratch = calloc(values.count + 1, sizeof *scratch);
    if (!scratch) ok = sf_no_memory(error);
    if (ok && values.count > 0) {
        verdict->measured =
            sf_measure_run(objective->fraction, values.values, values.count, scratch);
        verdict->worst = find_worst(objective, &values, arrivals_ns.values);
        decide(objective, run->overloaded, verdict);
    }
    free(scratch);
    free(values.values);
    free(arrivals_ns.values);
    return ok;
}
