// Token models against a slow, obvious reference, which gives every KV block a place of its own.
#include "tests/support/test.h"

#include "base/array.h"
#include "policies/core/loop.h"
#include "sim/sim.h"

#include <string.h>

enum { JOBS = 60, BLOCK = 4, MOST_BLOCKS = 64, MOST_IDS = 12, CASES = 150, MOST_EVENTS = 20000 };

typedef struct traffic {
    sf_token_model model;
    sf_arrival jobs[JOBS];
    int64_t ids[JOBS][MOST_IDS];
} traffic;

typedef struct outcome {
    sf_job_row jobs[JOBS];
    int64_t steps, gaps, longest_gap_ns, peak_kv_tokens;
} outcome;

// A block's content: the first `tokens` tokens of a job.
typedef struct block {
    int job, holders;
    int64_t tokens; // 0 until it is full, and without a prefix cache
    int64_t freed;  // in order
} block;

typedef struct request {
    enum { UNSEEN, WAITING, RUNNING, ENDED } state;
    int64_t computed, last_token_ns;
    bool decoding, stepping;
    int held[MOST_BLOCKS], held_count;
} request;

typedef struct reference {
    const traffic *in;
    outcome out;
    block blocks[MOST_BLOCKS];
    int block_count;
    request requests[JOBS];
    int64_t releases, budget;
    sf_step_work work;
} reference;

static int64_t token_at(const traffic *in, int job, int64_t index) {
    const sf_job_tokens *tokens = &in->jobs[job].tokens;
    int64_t span = index / in->model.prefix_block;
    return index < tokens->prompt && span < tokens->prefix_id_count ? tokens->prefix_ids[span]
                                                                    : -1 - job;
}

static int find_block(const reference *self, int job, int64_t tokens) {
    for (int i = 0; i < self->block_count; i++) {
        bool same = self->blocks[i].tokens == tokens;
        for (int64_t at = 0; same && at < tokens; at++)
            same = token_at(self->in, job, at) == token_at(self->in, self->blocks[i].job, at);
        if (same) return i;
    }
    return -1;
}

static int64_t known(const reference *self, int job) {
    return self->in->jobs[job].tokens.prompt + self->out.jobs[job].steps;
}

static int lacking(const reference *self, int job) {
    return (int)((known(self, job) + BLOCK - 1) / BLOCK) - self->requests[job].held_count;
}

static int free_blocks(const reference *self) {
    int count = 0;
    for (int i = 0; i < self->block_count; i++) count += self->blocks[i].holders == 0;
    return count;
}

// An empty block if there is one, else the cached one that was freed first.
static int take_block(reference *self) {
    int best = -1;
    for (int i = 0; i < self->block_count; i++) {
        block *own = &self->blocks[i];
        if (own->tokens == 0) own->freed = -1;
        if (own->holders == 0 && (best < 0 || own->freed < self->blocks[best].freed)) best = i;
    }
    require(best >= 0);
    self->blocks[best] = (block){.holders = 1};
    return best;
}

static void release(reference *self, int job, bool ended) {
    request *own = &self->requests[job];
    while (own->held_count > 0) {
        block *given = &self->blocks[own->held[--own->held_count]];
        given->holders--;
        given->freed = self->releases++;
    }
    *own = (request){ended ? ENDED : WAITING, .last_token_ns = own->last_token_ns};
}

static bool admit(reference *self, int job) {
    request trial = self->requests[job];
    int shared = 0, hit;
    while ((trial.held_count + 1) * (int64_t)BLOCK < known(self, job) &&
           (hit = find_block(self, job, (trial.held_count + 1) * (int64_t)BLOCK)) >= 0) {
        trial.held[trial.held_count++] = hit;
        shared += self->blocks[hit].holders > 0;
    }
    if (lacking(self, job) - shared > free_blocks(self)) return false;
    for (int i = 0; i < trial.held_count; i++) self->blocks[trial.held[i]].holders++;
    trial.state = RUNNING;
    trial.computed = trial.held_count * (int64_t)BLOCK;
    self->requests[job] = trial;
    if (self->out.jobs[job].preemptions == 0) self->out.jobs[job].cached_tokens = trial.computed;
    return true;
}

static void schedule(reference *self, int job) {
    request *own = &self->requests[job];
    while (lacking(self, job) > 0) own->held[own->held_count++] = take_block(self);
    int64_t tokens = sf_min(known(self, job) - own->computed, self->budget);
    if (own->decoding)
        sf_step_add_decode(&self->work, own->computed);
    else
        sf_step_add_chunk(&self->work, tokens, own->computed);
    own->computed += tokens;
    own->stepping = true;
    self->budget -= tokens;
    for (int64_t i = 0; self->in->model.prefix_block > 0 && i < own->computed / BLOCK; i++) {
        int twin = find_block(self, job, (i + 1) * BLOCK);
        if (twin < 0) {
            self->blocks[own->held[i]] = (block){job, 1, (i + 1) * BLOCK};
        } else {
            self->blocks[own->held[i]].holders--;
            self->blocks[own->held[i] = twin].holders++;
        }
    }
}

static bool preempt_the_newest(reference *self) {
    int needed = 0, newest = -1;
    for (int job = 0; job < JOBS; job++) {
        if (self->requests[job].state != RUNNING) continue;
        needed += lacking(self, job);
        newest = job;
    }
    if (needed <= free_blocks(self)) return false;
    require(newest >= 0);
    release(self, newest, false);
    self->out.jobs[newest].preemptions++;
    return true;
}

static void form_step(reference *self) {
    bool admits = true;
    while (preempt_the_newest(self)) admits = false;
    self->work = (sf_step_work){0};
    self->budget = self->in->model.max_tokens;
    int running = 0;
    for (int job = 0; job < JOBS; job++) {
        running += self->requests[job].state == RUNNING;
        if (self->requests[job].decoding) schedule(self, job);
    }
    for (int job = 0; job < JOBS && self->budget > 0; job++) {
        if (self->requests[job].state == WAITING) {
            admits = admits && running < self->in->model.max_jobs && admit(self, job);
            running += admits;
        }
        if (self->requests[job].state == RUNNING && !self->requests[job].stepping)
            schedule(self, job);
    }
}

static void end_step(reference *self, int64_t now_ns) {
    outcome *out = &self->out;
    out->steps++;
    out->peak_kv_tokens =
        sf_max(out->peak_kv_tokens, (self->block_count - free_blocks(self)) * (int64_t)BLOCK);
    for (int job = 0; job < JOBS; job++) {
        request *own = &self->requests[job];
        bool emits = own->stepping && own->computed == known(self, job);
        own->stepping = false;
        if (!emits) continue;
        if (out->jobs[job].steps++ == 0) {
            out->jobs[job].first_step_ns = now_ns;
        } else {
            out->gaps++;
            out->longest_gap_ns = sf_max(out->longest_gap_ns, now_ns - own->last_token_ns);
        }
        own->decoding = true;
        own->last_token_ns = out->jobs[job].finish_ns = now_ns;
        if (out->jobs[job].steps == self->in->jobs[job].tokens.output) release(self, job, true);
    }
}

static outcome run_reference(const traffic *in) {
    static reference self;
    self = (reference){in, .block_count = (int)(in->model.kv_tokens / BLOCK)};
    int64_t now_ns = 0;
    for (int next = 0;;) {
        for (; next < JOBS && in->jobs[next].arrival_ns <= now_ns; next++) {
            const sf_job_tokens *tokens = &in->jobs[next].tokens;
            bool fits = tokens->prompt + tokens->output - 1 <= in->model.kv_tokens;
            self.requests[next].state = fits ? WAITING : ENDED;
            self.out.jobs[next].outcome = fits ? SF_OUTCOME_DONE : SF_OUTCOME_REJECTED;
        }
        form_step(&self);
        if (self.budget < in->model.max_tokens)
            end_step(&self, now_ns += sf_step_cost_ns(&in->model.costs, &self.work));
        else if (next < JOBS)
            now_ns = in->jobs[next].arrival_ns;
        else
            break;
    }
    assert_int_equal(free_blocks(&self), self.block_count);
    return self.out;
}

static bool keep(void *context, const sf_event *event, sf_error *error) {
    (void)error;
    outcome *out = context;
    if (event->kind == SF_EVENT_JOB) {
        out->jobs[event->job.job] = event->job;
    } else if (event->kind == SF_EVENT_STALL) {
        out->gaps++;
        out->longest_gap_ns = sf_max(out->longest_gap_ns, event->stall.gap_ns);
    } else if (event->kind == SF_EVENT_STEP) {
        require(out->steps++ < MOST_EVENTS);
        out->gaps += event->step.gaps;
        if (event->step.gaps > 0)
            out->longest_gap_ns = sf_max(out->longest_gap_ns, event->step.gap_ns);
        out->peak_kv_tokens = sf_max(out->peak_kv_tokens, event->step.kv_tokens);
    }
    return true;
}

static outcome simulate(traffic *in, const char *policy) {
    sf_error error;
    sf_device device;
    require_ok(sf_device_load("ideal", &device, &error), error);
    sf_profile shape = {0};
    sf_stage kernel = {
        .kind = SF_KERNEL, .name = "", .blocks = 264, .threads = 1024, .block_ns = 100 * SF_US};
    for (int i = 0; i < 5; i++) require_ok(sf_profile_add(&shape, &kernel, &error), error);
    sf_model model = {"chat",
                      &shape,
                      .profile_count = 1,
                      .tokens = &in->model,
                      .replicas = 1,
                      .deadline_ns = 20 * SF_MS};
    sf_spec *spec = sf_spec_open(policy, &error);
    require_ok(spec, error);
    sf_backend *sim = sf_sim_open(&(sf_sim_config){.device = &device, .connections = 32}, &error);
    require_ok(sim, error);
    sf_dispatcher *dispatcher =
        sf_dispatcher_open(&(sf_dispatcher_config){&model, 1, &device, spec, sim}, &error);
    require_ok(dispatcher, error);
    outcome out = {0};
    require_ok(sf_loop_run_list(dispatcher, (sf_job_list){in->jobs, JOBS},
                                (sf_event_sink){keep, &out}, NULL, &error),
               error);
    sf_dispatcher_close(dispatcher);
    sim->ops->close(sim);
    sf_spec_close(spec);
    sf_profile_free(&shape);
    sf_device_free(&device);
    return out;
}

static void make_traffic(traffic *in, uint64_t *seed) {
    static const int64_t prefix_blocks[] = {0, 2, 4, 8, 12};
    in->model = (sf_token_model){
        .costs = {2, {1, 100}, {400e3, 1500e3}, {7, 300, 2000, 500, 200}},
        .kv_block = BLOCK,
        .mean_prompt = 25,
        .mean_output = 12,
        .exact = true,
    };
    in->model.max_jobs = random_between(seed, 1, 10);
    in->model.max_tokens = random_between(seed, 10, 48);
    in->model.kv_tokens = BLOCK * random_between(seed, 12, MOST_BLOCKS);
    in->model.prefix_block = prefix_blocks[random_between(seed, 0, 4)];
    int64_t longest_gap_ns = random_between(seed, 1, 8) * SF_MS, now_ns = 0;
    for (int job = 0; job < JOBS; job++) {
        in->jobs[job] = (sf_arrival){now_ns += random_between(seed, 0, longest_gap_ns)};
        sf_job_tokens *tokens = &in->jobs[job].tokens;
        tokens->prompt = random_between(seed, 1, 50);
        tokens->output = random_between(seed, 1, 24);
        tokens->prefix_ids = in->ids[job];
        tokens->prefix_id_count = random_between(seed, 0, MOST_IDS);
        for (int i = 0; i < MOST_IDS; i++) in->ids[job][i] = random_between(seed, 0, 4) == 0;
    }
}

static void every_job_ends_as_in_the_reference(void **state) {
    (void)state;
    static const char *const policies[] = {"fifo", "streams", "kbk", "fifo:grain=200us,depth=2"};
    static traffic in;
    uint64_t seed = 1;
    int64_t preemptions = 0, cached_tokens = 0, rejected = 0;
    for (int i = 0; i < CASES; i++) {
        make_traffic(&in, &seed);
        outcome expected = run_reference(&in), got = simulate(&in, policies[i % 4]);
        for (int job = 0; job < JOBS; job++) {
            const sf_job_row *a = &got.jobs[job], *b = &expected.jobs[job];
            assert_int_equal(a->outcome, b->outcome);
            rejected += b->outcome == SF_OUTCOME_REJECTED;
            if (b->outcome == SF_OUTCOME_REJECTED) continue;
            assert_int_equal(a->first_step_ns, b->first_step_ns);
            assert_int_equal(a->finish_ns, b->finish_ns);
            assert_int_equal(a->steps, b->steps);
            assert_int_equal(a->preemptions, b->preemptions);
            assert_int_equal(a->cached_tokens, b->cached_tokens);
            preemptions += b->preemptions;
            cached_tokens += b->cached_tokens;
        }
        assert_int_equal(got.steps, expected.steps);
        assert_int_equal(got.gaps, expected.gaps);
        assert_int_equal(got.longest_gap_ns, expected.longest_gap_ns);
        assert_int_equal(got.peak_kv_tokens, expected.peak_kv_tokens);
    }
    assert_true(preemptions > 100 && cached_tokens > 1000 && rejected > 10);
}

// The last job needs the whole pool, so it would stall the run if a block had been lost.
static void no_policy_loses_a_token_or_a_block(void **state) {
    (void)state;
    static traffic in;
    uint64_t seed = 2;
    for (size_t i = 0, count = 0; i == 0 || i < 4 * (count + 1); i++) {
        while (sf_builtin_policy_name(count)) count++;
        const char *policy = sf_builtin_policy_name(i / 4);
        make_traffic(&in, &seed);
        in.jobs[JOBS - 1].arrival_ns += SF_SECOND;
        in.jobs[JOBS - 1].tokens = (sf_job_tokens){in.model.kv_tokens, 1};
        outcome got = simulate(&in, policy ? policy : SF_SOURCE_DIR "/docs/examples/drop_late.c");
        assert_in_range(got.peak_kv_tokens, 1, in.model.kv_tokens);
        for (int job = 0; job < JOBS; job++)
            if (got.jobs[job].outcome == SF_OUTCOME_DONE)
                assert_int_equal(got.jobs[job].steps, in.jobs[job].tokens.output);
            else if (policy)
                assert_int_equal(got.jobs[job].outcome, SF_OUTCOME_REJECTED);
        assert_int_equal(got.jobs[JOBS - 1].outcome, SF_OUTCOME_DONE);
    }
}

static void the_policys_rank_orders_the_prompts(void **state) {
    (void)state;
    static traffic in;
    make_traffic(&in, &(uint64_t){3});
    in.model.max_jobs = 1;
    for (int job = 0; job < JOBS; job++)
        in.jobs[job] = (sf_arrival){.tokens = {8, 1 + (JOBS - job) / 2}};
    outcome got = simulate(&in, "srpt");
    for (int job = 2; job < JOBS; job++)
        assert_true(got.jobs[job].finish_ns < got.jobs[job - 2].finish_ns);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_job_ends_as_in_the_reference),
        cmocka_unit_test(no_policy_loses_a_token_or_a_block),
        cmocka_unit_test(the_policys_rank_orders_the_prompts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
