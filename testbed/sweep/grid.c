#include "testbed/sweep/grid.h"

#include "base/array.h"
#include "base/hash.h"
#include "testbed/run/identity.h"
#include "testbed/sweep/values.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_RUNS = 1000000 };

typedef struct axis {
    const char *key;
    sf_key meaning;
    sf_values values;
    size_t at;
} axis;

typedef struct builder {
    const sf_grid_request *request;
    sf_grid *grid;
    sf_spec **specs; // one for each policy
    axis *axes;      // one for each varied key
    const sf_warnings *warnings;
    sf_error *error;
} builder;

static bool open_policies(builder *b) {
    for (size_t i = 0; i < b->request->policy_count; i++) {
        b->specs[i] = sf_spec_open(b->request->policies[i], b->error);
        if (!b->specs[i]) return false;
    }
    return true;
}

// The key under the first policy that knows it.
static bool find_key(const builder *b, const char *name, sf_key *key) {
    for (size_t i = 0; i < b->request->policy_count; i++) {
        *key = sf_key_find(name, b->specs[i]);
        if (key->owner != SF_KEY_UNKNOWN) return true;
    }
    return sf_key_refuse(name, b->specs, b->request->policy_count, b->error);
}

static bool takes_whole_numbers(sf_key key) {
    return key.option &&
           (key.option->type == SF_OPTION_INTEGER || key.option->type == SF_OPTION_LIMIT);
}

// Models share their table of keys, so the option alone does not tell MODEL.KEY apart.
static bool are_one_key(const axis *a, const axis *b) {
    bool of_model =
        a->meaning.owner == SF_KEY_WORKLOAD && (strchr(a->key, '.') || strchr(b->key, '.'));
    return !of_model && a->meaning.option && a->meaning.option == b->meaning.option;
}

static bool read_axis(builder *b, axis *own, const sf_setting *vary) {
    own->key = vary->key;
    if (!find_key(b, own->key, &own->meaning)) return false;
    if (strcasecmp(own->key, "seed") == 0 && b->request->seeds > 1)
        return sf_bad_input(b->error, "give --seeds or --vary seed, not both");
    for (const axis *other = b->axes; other < own; other++)
        if (are_one_key(other, own))
            return sf_bad_input(b->error, "%.200s and %.200s are one key; vary it once", other->key,
                                own->key);
    return sf_values_parse(&own->values, vary->value, takes_whole_numbers(own->meaning),
                           b->error) ||
           sf_fail_at(b->error, "--vary %.200s", own->key);
}

static bool read_keys(builder *b) {
    const sf_grid_request *request = b->request;
    sf_key key;
    for (size_t i = 0; i < request->run.keys.count; i++)
        if (!find_key(b, request->run.keys.items[i].key, &key)) return false;
    double runs = (double)request->policy_count * (double)request->seeds;
    for (size_t i = 0; i < request->vary.count; i++) {
        if (!read_axis(b, &b->axes[i], &request->vary.items[i])) return false;
        runs *= (double)b->axes[i].values.count;
    }
    return runs <= MOST_RUNS ||
           sf_bad_input(b->error, "that makes %.0f runs, and the most is %d; vary less at a time",
                        runs, MOST_RUNS);
}

static bool applies(const builder *b, size_t policy, const char *key) {
    return sf_key_find(key, b->specs[policy]).owner != SF_KEY_UNKNOWN;
}

static bool request_cell(const builder *b, size_t policy, sf_run_request *cell) {
    const sf_grid_request *request = b->request;
    *cell = request->run;
    cell->policy = request->policies[policy];
    cell->keys = cell->varied = (sf_settings){0};
    for (size_t i = 0; i < request->run.keys.count; i++) {
        const sf_setting *set = &request->run.keys.items[i];
        if (applies(b, policy, set->key) &&
            !sf_keys_put(&cell->keys, set->key, set->value, b->error))
            return false;
    }
    for (const axis *each = b->axes; each < b->axes + request->vary.count; each++) {
        const char *value = each->values.items[each->at];
        if (applies(b, policy, each->key) &&
            !(sf_keys_put(&cell->keys, each->key, value, b->error) &&
              sf_keys_put(&cell->varied, each->key, value, b->error)))
            return false;
    }
    return true;
}

static bool check_seeds(int64_t first, int64_t count, sf_error *error) {
    return first <= INT64_MAX - (count - 1) ||
           sf_bad_input(error,
                        "--seeds %" PRId64 " would count from %" PRId64
                        " past the largest seed, %" PRId64 "; start from a lower one",
                        count, first, INT64_MAX);
}

static bool check_cell(const builder *b, sf_cell *cell) {
    sf_grid *grid = b->grid;
    sf_setup setup;
    double jobs_before = grid->forecast.jobs;
    bool ok = sf_setup_load(&cell->request, &grid->inputs, &setup, b->warnings, b->error) &&
              sf_identify(&setup, b->error) &&
              check_seeds(setup.workload.seed, grid->seeds, b->error) &&
              (!b->request->check ||
               b->request->check(b->request->check_context, &setup.workload, b->error)) &&
              sf_forecast_add(&grid->forecast, &setup, b->request->seeds, b->error);
    if (ok) {
        cell->seed = setup.workload.seed;
        cell->rate = setup.workload.rate;
        cell->jobs = (int64_t)(grid->forecast.jobs - jobs_before) / b->request->seeds;
        cell->runtime = setup.runtime;
        grid->identity = sf_hash_integer(grid->identity, (int64_t)setup.identity);
    }
    sf_setup_free(&setup);
    return ok;
}

// Moves to the policy's next cell, the last axis fastest. False once all are back at their start.
static bool advance(builder *b, size_t policy) {
    for (size_t i = b->request->vary.count; i-- > 0;) {
        axis *each = &b->axes[i];
        if (applies(b, policy, each->key) && ++each->at < each->values.count) return true;
        each->at = 0;
    }
    return false;
}

static bool are_one_policy(const builder *b, size_t first, size_t second) {
    const char *const *texts = b->request->policies;
    return sf_spec_source_hash(b->specs[first]) == sf_spec_source_hash(b->specs[second]) &&
           strcmp(sf_skip_folder(texts[first]), sf_skip_folder(texts[second])) == 0;
}

static bool add_cells(builder *b, size_t policy) {
    sf_grid *grid = b->grid;
    for (size_t earlier = 0; earlier < policy; earlier++)
        if (are_one_policy(b, earlier, policy)) return true;
    do {
        if (!SF_RESERVE(grid->cells, grid->capacity, grid->count + 1))
            return sf_no_memory(b->error);
        sf_cell *cell = &grid->cells[grid->count++];
        if (!request_cell(b, policy, &cell->request) || !check_cell(b, cell)) return false;
    } while (advance(b, policy));
    return true;
}

// A change of runtime costs a live sweep a new process. Each runtime's cells keep their order.
static bool gather_runtimes(sf_grid *grid, sf_error *error) {
    sf_cell *rest = calloc(grid->count, sizeof *rest);
    if (!rest) return sf_no_memory(error);
    for (size_t done = 0; done < grid->count;) {
        uint64_t runtime = grid->cells[done].runtime;
        size_t left = 0;
        for (size_t i = done; i < grid->count; i++) {
            sf_cell cell = grid->cells[i];
            *(cell.runtime == runtime ? &grid->cells[done++] : &rest[left++]) = cell;
        }
        memcpy(grid->cells + done, rest, left * sizeof *rest);
    }
    free(rest);
    return true;
}

bool sf_grid_load(const sf_grid_request *request, sf_grid *grid, const sf_warnings *warnings,
                  sf_error *error) {
    *grid = (sf_grid){.seeds = request->seeds,
                      .inputs = sf_setup_inputs(&request->run),
                      .identity = sf_hash_integer(SF_HASH_START, request->seeds)};
    sf_grid_request settled = *request;
    if (!sf_run_request_settle(&settled.run, &grid->inputs, error)) return false;
    if (request->run.default_policy) settled.policies = &settled.run.policy;
    builder b = {.request = &settled, .grid = grid, .warnings = warnings, .error = error};
    b.specs = calloc(request->policy_count, sizeof *b.specs);
    b.axes = calloc(request->vary.count + 1, sizeof *b.axes);
    bool ok = b.specs && b.axes ? open_policies(&b) && read_keys(&b) : sf_no_memory(error);
    for (size_t i = 0; ok && i < request->policy_count; i++) ok = add_cells(&b, i);
    for (size_t i = 0; b.specs && i < request->policy_count; i++)
        if (b.specs[i]) sf_spec_close(b.specs[i]);
    for (size_t i = 0; b.axes && i < request->vary.count; i++) sf_values_free(&b.axes[i].values);
    free(b.specs);
    free(b.axes);
    return ok && gather_runtimes(grid, error);
}

bool sf_grid_keep_keys(sf_run_request *request, sf_error *error) {
    sf_spec *spec = sf_spec_open(request->policy, error);
    if (!spec) return false;
    for (size_t i = request->keys.count; i-- > 0;)
        if (sf_key_find(request->keys.items[i].key, spec).owner == SF_KEY_UNKNOWN)
            sf_settings_remove(&request->keys, i);
    sf_spec_close(spec);
    return true;
}

bool sf_grid_add(sf_grid *grid, const sf_run_request *request, sf_error *error) {
    if (!SF_RESERVE(grid->cells, grid->capacity, grid->count + 1)) return sf_no_memory(error);
    sf_cell *cell = &grid->cells[grid->count];
    *cell = (sf_cell){0};
    uint64_t identity = grid->identity;
    builder b = {&(sf_grid_request){.seeds = 1}, grid, .error = error};
    bool ok = sf_run_request_copy(&cell->request, request, error) &&
              sf_grid_keep_keys(&cell->request, error) && check_cell(&b, cell);
    grid->identity = identity;
    if (ok)
        grid->count++;
    else
        sf_run_request_free(&cell->request);
    return ok;
}

sf_point sf_grid_point(const sf_grid *grid, size_t cell, int64_t nth) {
    return (sf_point){cell, grid->cells[cell].seed + nth};
}

void sf_grid_free(sf_grid *grid) {
    for (size_t i = 0; i < grid->count; i++) sf_run_request_free(&grid->cells[i].request);
    free(grid->cells);
    sf_inputs_free(&grid->inputs);
}
