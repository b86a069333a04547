// What a real token model is fed. The model here is a toy: its cache holds the tokens themselves,
// and its next token is a hash of all that a job's last one attends to.
#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "policies/core/kv_layout.h"
#include "testbed/run/step_samples.h"
#include "tests/support/fed_tokens.h"
#include "tests/support/test.h"

#include <string.h>

enum { VOCABULARY = 1 << 20, MOST_PLACES = 8192, MOST_JOBS = 12, JOBS = 60 };

static sf_engine_request asked;
static sf_token_engine engine;
static int32_t cache[MOST_PLACES], inputs[MOST_PLACES];
static int64_t outputs[MOST_JOBS];
static struct { int64_t finished, moves_up, moves_down, moves_aside; } seen;
static sf_step_samples steps; // as the inputs show them

static int32_t next_token(const int32_t *ids, int64_t count) {
    return (int32_t)(sf_hash_bytes(SF_HASH_START, ids, (size_t)count * sizeof *ids) % VOCABULARY);
}

static void make_move(sf_cache_move move) {
    require(move.tokens > 0 && llabs(move.to - move.from) >= move.tokens);
    require(sf_min(move.from, move.to) >= 0);
    require(sf_max(move.from, move.to) + move.tokens <=
            engine.places + asked.sizes[asked.size_count - 1].tokens);
    memcpy(&cache[move.to], &cache[move.from], (size_t)move.tokens * sizeof *cache);
    seen.moves_aside += move.to == engine.places;
    seen.moves_up += move.to > move.from && move.to < engine.places;
    seen.moves_down += move.to < move.from && move.from < engine.places;
}

static void take_step(int32_t index, int32_t rows, const sf_cache_move *moves, size_t move_count) {
    for (size_t i = 0; i < move_count; i++) make_move(moves[i]);
    sf_step_size size = asked.sizes[index];
    const int32_t *ids = inputs, *positions = ids + size.tokens, *places = positions + size.tokens;
    const int32_t *last = places + size.tokens, *starts = last + size.jobs;
    const int32_t *lengths = starts + size.jobs + 1, *bounds = lengths + size.jobs;
    const int32_t *piece_starts = bounds + size.pieces + 1;
    const int32_t *piece_lengths = piece_starts + size.pieces + 1;
    require(rows <= size.jobs && (size.pieces == 0 || bounds[size.pieces] == size.tokens));
    for (int32_t i = 0; i < size.tokens; i++) cache[places[i]] = ids[i];
    sf_step_sample step = {.duration_ns = 1};
    for (int32_t row = 0; row < rows; row++) {
        int32_t token = last[row], piece = 0;
        bool decodes = token < size.jobs && lengths[token] > 0;
        while (!decodes && bounds[piece + 1] <= token) piece++;
        require(decodes || bounds[piece + 1] - bounds[piece] <= SF_PIECE_TOKENS);
        int32_t length = decodes ? lengths[token] : piece_lengths[piece];
        assert_int_equal(positions[token], length - 1);
        outputs[row] = next_token(&cache[decodes ? starts[token] : piece_starts[piece]], length);
        step.decodes += decodes;
        step.decode_context += decodes ? length - 1 : 0;
        if (decodes) continue;
        step.prefill_tokens = token + 1 - bounds[0];
        step.prefill_context = positions[bounds[0]];
    }
    if (steps.count < steps.capacity) steps.items[steps.count++] = step;
}

static const sf_token_engine *open_engine(const sf_engine_request *request) {
    asked = *request;
    return &engine;
}

static void check_text(int64_t job, const int32_t *ids, int64_t prompt, int64_t output) {
    (void)job;
    for (int64_t i = prompt; i < prompt + output; i++) assert_int_equal(ids[i], next_token(ids, i));
    seen.finished++;
}

static void set_engine(int64_t pool, int64_t places, int64_t max_context) {
    engine = (sf_token_engine){.kv_tokens = pool,
                               .max_context = max_context,
                               .vocabulary = VOCABULARY,
                               .places = places,
                               .inputs = inputs,
                               .outputs = outputs};
}

static bool feed(const char *keys, const char *policy, const fed_job *jobs, size_t count,
                 fed_counts *counts, sf_error *error) {
    char *text = sf_format("[model chat]\ntorch = no:where\nprompt_tokens = 100\n"
                           "output_tokens = 100\n%s",
                           keys);
    const char *path = scratch_file("chat.ini", text);
    free(text);
    return feed_tokens(path, policy, &(fed_model){open_engine, take_step}, jobs, count, counts,
                       error);
}

// The cache has from none to a quarter more places than the pool.
static void play(uint64_t seed, const char *policy, fed_counts *counts) {
    int64_t max_jobs = random_between(&seed, 1, MOST_JOBS), pool = random_between(&seed, 500, 2000);
    int64_t max_tokens = random_between(&seed, max_jobs, 400);
    char *keys = sf_format("rate = 1\nmax_batch = %d\nmax_batch_tokens = %d\nkv_block = %d\n",
                           (int)max_jobs, (int)max_tokens, (int)random_between(&seed, 1, 16));
    set_engine(pool, pool + pool * random_between(&seed, 0, 2) / 8, pool);
    engine.finished = check_text;
    fed_job jobs[JOBS];
    for (int64_t i = 0, now_ns = 0; i < JOBS; i++, now_ns += random_between(&seed, 0, 50000))
        jobs[i] = (fed_job){now_ns, random_between(&seed, 1, 300), random_between(&seed, 1, 150)};
    sf_error error;
    require_ok(feed(keys, policy, jobs, JOBS, counts, &error), error);
    free(keys);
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
    fed_counts counts = {0};
    for (uint64_t seed = 1; seed <= 120; seed++)
        play(seed, policies[seed % SF_COUNT(policies)], &counts);
    assert_int_equal(seen.finished, counts.done);
    assert_int_equal(counts.done + counts.dropped, 120 * JOBS);
    assert_true(counts.dropped > 0 && counts.preemptions > 0);
    assert_true(seen.moves_up > 0 && seen.moves_down > 0 && seen.moves_aside > 0);
}

static void the_jobs_of_each_sample_take_that_one_step(void **state) {
    (void)state;
    set_engine(1600, 1600, 500);
    sf_token_model model = {
        .max_jobs = MOST_JOBS, .kv_tokens = 1600, .kv_block = 16, .engine = &engine};
    sf_step_sizes_choose(&model.request, MOST_JOBS, 300);
    sf_step_samples chosen = {0};
    sf_error error;
    require_ok(sf_step_samples_choose(&model, &chosen, &error), error);
    assert_true(chosen.count > 3 * (size_t)model.request.size_count);
    for (const sf_step_sample *one = chosen.items; one < chosen.items + chosen.count; one++) {
        fed_job jobs[MOST_JOBS];
        size_t count = (size_t)sf_step_sample_jobs(one);
        for (size_t i = 0; i < count; i++) {
            sf_job_tokens job = sf_step_sample_job(one, (int64_t)i);
            jobs[i] = (fed_job){0, job.prompt, job.output, job.given};
        }
        sf_step_sample taken[2];
        steps = (sf_step_samples){.items = taken, .capacity = 2};
        require_ok(feed("rate = 1\nmax_batch = 12\nmax_batch_tokens = 300\n", "fifo", jobs, count,
                        &(fed_counts){0}, &error),
                   error);
        assert_int_equal(steps.count, 1);
        assert_memory_equal(taken, one, sizeof *one);
    }
    steps = (sf_step_samples){0};
    sf_step_samples_free(&chosen);
}

static void limits_that_a_real_model_cannot_have_are_refused(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"rate = 1\n", "longer than its max_context of 50"},
        {"rate = 1\nmax_batch_tokens = 100000\n", "at most 65536 tokens"},
        {"arrivals = log.csv\nprefix_hashes = ids\n", "a real model has no prefix cache"}};
    scratch_file("log.csv", "arrival_s,ids\n0,1 2\n1,1 3\n");
    set_engine(1000, 1000, 50);
    for (size_t i = 0; i < SF_COUNT(cases); i++) {
        sf_error error;
        require(!feed(cases[i][0], "fifo", &(fed_job){0, 1, 1}, 1, &(fed_counts){0}, &error));
        require_ok(strstr(error.message, cases[i][1]), error);
    }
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
        cmocka_unit_test(the_jobs_of_each_sample_take_that_one_step),
        cmocka_unit_test(limits_that_a_real_model_cannot_have_are_refused),
        cmocka_unit_test(jobs_that_fit_whole_are_never_moved),
        cmocka_unit_test(a_step_is_padded_by_at_most_127_tokens_or_a_quarter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
