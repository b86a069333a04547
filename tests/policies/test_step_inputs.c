// What a real token model is fed. The model here is a toy: its cache holds the tokens themselves,
// and its next token is a hash of all that a job's last one attends to.
#include "base/hash.h"
#include "policies/core/kv_layout.h"
#include "sim/sim.h"
#include "tests/support/played.h"
#include "tests/support/test.h"
#include "workloads/workload.h"

#include <string.h>

enum { VOCABULARY = 1 << 20, MOST_PLACES = 8192, MOST_JOBS = 12, JOBS = 60 };

static const sf_backend_ops *simulator;
static const sf_token_model *model;
static int32_t cache[MOST_PLACES], inputs[MOST_PLACES];
static int64_t outputs[MOST_JOBS];
static struct { int64_t finished, dropped, preemptions, moves_up, moves_down, moves_aside; } seen;

static int32_t next_token(const int32_t *ids, int64_t count) {
    return (int32_t)(sf_hash_bytes(SF_HASH_START, ids, (size_t)count * sizeof *ids) % VOCABULARY);
}

static void make_moves(const sf_step_io *io) {
    for (size_t i = 0; i < io->move_count; i++) {
        sf_cache_move move = io->moves[i];
        require(move.tokens > 0 && llabs(move.to - move.from) >= move.tokens);
        require(sf_min(move.from, move.to) >= 0);
        require(sf_max(move.from, move.to) + move.tokens <=
                model->engine->places + model->max_tokens);
        memcpy(&cache[move.to], &cache[move.from], (size_t)move.tokens * sizeof *cache);
        seen.moves_aside += move.to == model->engine->places;
        seen.moves_up += move.to > move.from && move.to < model->engine->places;
        seen.moves_down += move.to < move.from && move.from < model->engine->places;
    }
}

static void take_step(sf_step_size size, int32_t rows) {
    const int32_t *ids = inputs, *positions = ids + size.tokens, *places = positions + size.tokens;
    const int32_t *last = places + size.tokens, *starts = last + size.jobs;
    const int32_t *lengths = starts + size.jobs + 1, *bounds = lengths + size.jobs;
    const int32_t *piece_starts = bounds + size.pieces + 1;
    const int32_t *piece_lengths = piece_starts + size.pieces + 1;
    require(rows <= size.jobs && (size.pieces == 0 || bounds[size.pieces] == size.tokens));
    for (int32_t i = 0; i < size.tokens; i++) cache[places[i]] = ids[i];
    for (int32_t row = 0; row < rows; row++) {
        int32_t token = last[row], piece = 0;
        bool decodes = token < size.jobs && lengths[token] > 0;
        while (!decodes && bounds[piece + 1] <= token) piece++;
        require(decodes || bounds[piece + 1] - bounds[piece] <= SF_PIECE_TOKENS);
        int32_t length = decodes ? lengths[token] : piece_lengths[piece];
        assert_int_equal(positions[token], length - 1);
        outputs[row] = next_token(&cache[decodes ? starts[token] : piece_starts[piece]], length);
    }
}

static bool launch(sf_backend *backend, const sf_launch *slice, sf_error *error) {
    if (slice->first) {
        make_moves(slice->step_io);
        take_step(model->request.sizes[slice->program], slice->rows);
    }
    return simulator->launch(backend, slice, error);
}

static void check_text(int64_t job, const int32_t *ids, int64_t prompt, int64_t output) {
    (void)job;
    for (int64_t i = prompt; i < prompt + output; i++) assert_int_equal(ids[i], next_token(ids, i));
    seen.finished++;
}

static bool count_outcome(void *context, const sf_event *event, sf_error *error) {
    (void)error;
    if (event->kind != SF_EVENT_JOB) return true;
    *(int64_t *)context += event->job.outcome == SF_OUTCOME_DONE;
    seen.dropped += event->job.outcome == SF_OUTCOME_DROPPED;
    seen.preemptions += event->job.preemptions;
    return true;
}

// The cache has from none to a quarter more places than the pool.
static sf_token_engine load(uint64_t *seed, sf_inputs *files, sf_workload *workload) {
    int64_t max_jobs = random_between(seed, 1, MOST_JOBS), pool = random_between(seed, 500, 2000);
    char *text = sf_format("[workload]\nrate = 1\n[model chat]\ntorch = no:where\nmax_batch = %d\n"
                           "max_batch_tokens = %d\nkv_block = %d\n"
                           "prompt_tokens = 100\noutput_tokens = 100\n",
                           (int)max_jobs, (int)random_between(seed, max_jobs, 400),
                           (int)random_between(seed, 1, 16));
    sf_error error;
    require_ok(
        sf_workload_load_from(files, scratch_file("chat.ini", text), NULL, workload, NULL, &error),
        error);
    free(text);
    static sf_stage stages[] = {{.blocks = 1, .threads = 32, .duration_ns = 1000},
                                {.blocks = 1, .threads = 32, .duration_ns = 1000}};
    for (int32_t i = 0; i < workload->models->profile_count; i++)
        sf_model_supply(workload->models, i, &(sf_profile){stages, 2});
    return (sf_token_engine){.kv_tokens = pool,
                             .max_context = pool,
                             .vocabulary = VOCABULARY,
                             .places = pool + pool * random_between(seed, 0, 2) / 8,
                             .inputs = inputs,
                             .outputs = outputs,
                             .finished = check_text};
}

static void play(uint64_t seed, const char *policy) {
    sf_error error;
    sf_inputs files = {.captures_torch = true};
    sf_workload workload;
    sf_device device;
    sf_token_engine engine = load(&seed, &files, &workload);
    require_ok(sf_workload_take_engine(&workload, workload.models, &engine, &error) &&
                   sf_device_load("ideal", &device, &error),
               error);
    model = workload.models->tokens;
    sf_spec *spec = sf_spec_open(policy, &error);
    sf_backend *sim = sf_sim_open(&(sf_sim_config){.device = &device, .connections = 1}, &error);
    require_ok(spec && sim, error);
    simulator = sim->ops;
    sf_backend_ops ops = *simulator;
    ops.launch = launch;
    sim->ops = &ops;

    sf_arrival jobs[JOBS];
    for (int64_t i = 0, now_ns = 0; i < JOBS; i++, now_ns += random_between(&seed, 0, 50000))
        jobs[i] = (sf_arrival){
            now_ns, .tokens = {random_between(&seed, 1, 300), random_between(&seed, 1, 150)}};
    sf_dispatcher *dispatcher =
        sf_dispatcher_open(&(sf_dispatcher_config){workload.models, 1, &device, spec, sim}, &error);
    int64_t done = seen.finished;
    require_ok(dispatcher && sf_loop_run_list(dispatcher, (sf_job_list){jobs, JOBS},
                                              (sf_event_sink){count_outcome, &done}, NULL, &error),
               error);
    assert_int_equal(seen.finished, done);
    sf_dispatcher_close(dispatcher);
    sim->ops->close(sim);
    sf_spec_close(spec);
    sf_device_free(&device);
    sf_workload_free(&workload);
    sf_inputs_free(&files);
}

static const char dropping[] =
    "#include <sofrito/policy.h>\n"
    "static sf_decision pick(void *state, const sf_host *host) {\n"
    "    bool drops = ++*(int *)state % 97 == 0;\n"
    "    return (sf_decision){drops ? SF_DROP : SF_DISPATCH, 0, sf_best(host, SF_ANY_MODEL)};\n"
    "}\n"
    "SF_POLICY(dropping, .defaults = \"grain=kernel\", .state_bytes = sizeof(int), .pick = pick)\n";

static void each_token_follows_from_its_own_jobs_however_they_are_moved(void **state) {
    (void)state;
    const char *policies[] = {"fifo", "srpt", "round-robin", scratch_file("drop.c", dropping)};
    for (uint64_t seed = 1; seed <= 120; seed++) play(seed, policies[seed % SF_COUNT(policies)]);
    assert_int_equal(seen.finished + seen.dropped, 120 * JOBS);
    assert_true(seen.dropped > 0 && seen.preemptions > 0);
    assert_true(seen.moves_up > 0 && seen.moves_down > 0 && seen.moves_aside > 0);
}

static void jobs_that_fit_whole_are_never_moved(void **state) {
    (void)state;
    sf_kv_layout layout;
    sf_kv_layout_init(&layout, 400, 10, 400);
    sf_kv_range ranges[] = {{.most = 100}, {.most = 100}, {.most = 100}, {.most = 100}};
    for (int64_t step = 0; step < 1000; step++)
        for (int64_t i = 0; i < 4; i++) {
            if (ranges[i].held == 100 - 10 * i) sf_kv_layout_release(&layout, &ranges[i]);
            require(sf_kv_layout_fit(&layout, &ranges[i], ranges[i].held + 1));
            ranges[i].held++;
        }
    assert_int_equal(layout.moved_tokens, 0);
}

static void a_step_is_padded_by_at_most_127_tokens_or_a_quarter(void **state) {
    (void)state;
    sf_engine_request request;
    sf_step_sizes_choose(&request, SF_MOST_LIVE_STEP_TOKENS, SF_MOST_LIVE_STEP_TOKENS);
    assert_in_range(request.size_count, 1, SF_MOST_STEP_SIZES);
    for (int64_t tokens = 1; tokens <= SF_MOST_LIVE_STEP_TOKENS; tokens++) {
        sf_step_size size = request.sizes[sf_step_size_for(&request, 1, tokens - 1)];
        assert_in_range(size.tokens, tokens, tokens + sf_max(127, tokens / 4));
        assert_true(size.pieces > 0 && size.jobs >= tokens);
        assert_int_equal(request.sizes[sf_step_size_for(&request, 0, tokens)].pieces, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_token_follows_from_its_own_jobs_however_they_are_moved),
        cmocka_unit_test(jobs_that_fit_whole_are_never_moved),
        cmocka_unit_test(a_step_is_padded_by_at_most_127_tokens_or_a_quarter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
