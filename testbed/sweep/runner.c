#include "testbed/sweep/runner.h"

#include "base/array.h"
#include "base/hash.h"
#include "testbed/sweep/merger.h"

#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum { POLL_MS = 100 };

// A worker that has not stopped by then is stuck in a policy.
static const int64_t grace_ns = 3 * SF_SECOND;

typedef struct worker_slot {
    sf_worker worker;
    uint64_t runtime;
    bool busy, stuck;
    size_t point; // while busy
} worker_slot;

struct sf_runner {
    sf_task_context context;
    worker_slot *slots;
    int32_t slot_count;
    sf_worker merger;
    struct pollfd *channels; // one for each slot, then the merger's
    sf_tally tally;
    int64_t hook_limit_ns;
};

// A worker's last reply, in less room.
typedef struct outcome {
    bool known;
    sf_reply_kind kind;
    int64_t run;
    char *failure;
} outcome;

// One call's points. Those before `started` have gone to workers, and those before `merged` are
// done with.
typedef struct backlog {
    sf_runner *runner;
    const sf_point *points;
    int64_t *runs;
    outcome *outcomes;
    size_t count, started, merged;
    size_t merging;  // the merger has so many of the next points
    bool unwritable; // it has failed, so later runs stay in their scratch databases
    sf_error halt;   // why no more start; of no kind while they may
    int64_t halted_ns;
} backlog;

static bool read_hook_limit(sf_runner *runner, sf_error *error) {
    const char *text = getenv("SOFRITO_HOOK_LIMIT");
    return sf_parse_duration(text && *text ? text : "20s", &runner->hook_limit_ns, error) ||
           sf_fail_at(error, "SOFRITO_HOOK_LIMIT");
}

sf_runner *sf_runner_open(sf_grid *grid, const sf_runner_config *config, sf_error *error) {
    sf_runner *runner = calloc(1, sizeof *runner);
    if (!runner) {
        sf_no_memory(error);
        return NULL;
    }
    runner->context = (sf_task_context){grid, *config};
    bool live = grid->cells[0].request.backend == SF_BACKEND_GPU;
    int32_t workers = live ? 1 : config->workers ? config->workers : sf_usable_cores();
    runner->slots = calloc((size_t)workers, sizeof *runner->slots);
    runner->channels = calloc((size_t)workers + 1, sizeof *runner->channels);
    bool ok = (runner->slots && runner->channels) || sf_no_memory(error);
    runner->slot_count = ok ? workers : 0;
    uint64_t key = sf_hash_integer(sf_hash_text(grid->identity, config->experiment), config->shard);
    if (ok && read_hook_limit(runner, error) &&
        sf_scratch_open(&runner->context.scratch, config->database, key, error) &&
        sf_worker_start(&runner->merger, sf_merger_serve, &runner->context, error))
        return runner;
    sf_runner_close(runner);
    return NULL;
}

static bool is_halted(const backlog *work) {
    return work->halt.kind != SF_ERROR_NONE;
}

static void halt(backlog *work, const sf_error *why) {
    if (is_halted(work)) return;
    work->halt = *why;
    work->halted_ns = sf_clock_ns();
    for (int32_t i = 0; i < work->runner->slot_count; i++)
        if (work->runner->slots[i].busy) work->runner->slots[i].worker.control->stop = true;
}

static const sf_cell *cell_of(const backlog *work, size_t point) {
    return &work->runner->context.grid->cells[work->points[point].cell];
}

static bool start_next(backlog *work, worker_slot *slot, sf_error *error) {
    uint64_t runtime = cell_of(work, work->started)->runtime;
    if (slot->runtime != runtime) sf_worker_end(&slot->worker, NULL);
    if (!slot->worker.pid &&
        !sf_worker_start(&slot->worker, sf_task_serve, &work->runner->context, error))
        return false;
    sf_worker_pin(&slot->worker, (int32_t)(slot - work->runner->slots), work->runner->slot_count);
    slot->worker.control->finished_jobs = 0;
    slot->runtime = runtime;
    slot->busy = true;
    slot->stuck = false;
    slot->point = work->started++;
    // If the worker has died, its channel will say so.
    sf_worker_send(&slot->worker, &work->points[slot->point], sizeof *work->points);
    return true;
}

static void fill_slots(backlog *work) {
    for (int32_t i = 0; i < work->runner->slot_count; i++) {
        if (is_halted(work) || work->started == work->count) return;
        worker_slot *slot = &work->runner->slots[i];
        sf_error error;
        if (!slot->busy && !start_next(work, slot, &error)) halt(work, &error);
    }
}

static void name_run(const backlog *work, size_t index, sf_error *why) {
    const sf_point *point = &work->points[index];
    if (point->rate != 0) sf_error_prefix(why, "rate=%s", sf_real_text(point->rate).text);
    sf_error_prefix(why, "seed %" PRId64, point->seed);
    sf_run_request_blame(&cell_of(work, index)->request, why);
}

static void report_failure(backlog *work, size_t index, sf_error *why) {
    name_run(work, index, why);
    sf_warn(work->runner->context.config.observer.failures, "%s", why->message);
    work->runner->tally.failed++;
}

static bool is_whole(sf_reply_kind kind) {
    return kind == SF_REPLY_FINISHED || kind == SF_REPLY_REUSED;
}

static void settle(backlog *work, worker_slot *slot, sf_reply *reply) {
    bool ok = is_whole(reply->kind);
    work->outcomes[slot->point] =
        (outcome){true, reply->kind, reply->run, ok ? NULL : strdup(reply->error.message)};
    work->runner->tally.finished += ok;
    work->runner->tally.reused += reply->kind == SF_REPLY_REUSED;
    slot->busy = false;
    if (reply->kind == SF_REPLY_HOPELESS) halt(work, &reply->error);
    if (!ok && !is_halted(work)) report_failure(work, slot->point, &reply->error);
    // A failure may have left CUDA unusable, and a policy's statics must not reach another run.
    if (!ok || cell_of(work, slot->point)->request.backend == SF_BACKEND_SIM)
        sf_worker_end(&slot->worker, NULL);
}

// A worker that has died replies with a failure. `who` starts its message.
static sf_reply receive(sf_worker *worker, const char *who) {
    sf_reply reply;
    if (sf_worker_receive(worker, &reply, sizeof reply)) return reply;
    reply = (sf_reply){.kind = SF_REPLY_FAILED};
    sf_worker_end(worker, &reply.error);
    sf_fail(&reply.error, "%s %s", who, reply.error.message);
    return reply;
}

static void hear_worker(backlog *work, worker_slot *slot) {
    sf_reply reply = receive(&slot->worker, "its process");
    if (slot->stuck && reply.kind == SF_REPLY_FAILED)
        sf_fail(&reply.error,
                "a hook of the policy did not return within %s; try `sofrito check-policy`",
                sf_rough_duration(work->runner->hook_limit_ns).text);
    if (reply.kind == SF_REPLY_RUN_WARNING) name_run(work, slot->point, &reply.error);
    if (reply.kind == SF_REPLY_WARNING || reply.kind == SF_REPLY_RUN_WARNING)
        sf_warn(work->runner->context.config.observer.warnings, "%s", reply.error.message);
    else
        settle(work, slot, &reply);
}

static void hear_merger(backlog *work) {
    sf_reply reply = receive(&work->runner->merger, "the process that stores the runs");
    work->unwritable = reply.kind != SF_REPLY_FINISHED;
    work->merging = work->unwritable ? 0 : work->merging - 1;
    if (work->unwritable)
        halt(work, &reply.error);
    else
        work->runs[work->merged++] = reply.run;
}

static void listen_to_workers(backlog *work) {
    sf_runner *runner = work->runner;
    int32_t slots = runner->slot_count;
    for (int32_t i = 0; i < slots; i++) {
        const worker_slot *slot = &runner->slots[i];
        runner->channels[i] = (struct pollfd){slot->busy ? slot->worker.channel : -1, POLLIN};
    }
    runner->channels[slots] = (struct pollfd){work->merging ? runner->merger.channel : -1, POLLIN};
    if (poll(runner->channels, (nfds_t)slots + 1, POLL_MS) <= 0) return;
    for (int32_t i = 0; i < slots; i++)
        if (runner->channels[i].revents) hear_worker(work, &runner->slots[i]);
    if (runner->channels[slots].revents) hear_merger(work);
}

static void merge_next(backlog *work) {
    const outcome *next = &work->outcomes[work->merged];
    for (; work->unwritable && next->known; next++, work->merged++)
        work->runner->tally.finished -= next->kind == SF_REPLY_FINISHED;
    if (work->merging || !next->known) return;
    // The runs that finished during the last commit share the next.
    for (bool more = true; more; next++) {
        more = next->kind == SF_REPLY_FINISHED && next[1].known &&
               next[1].kind == SF_REPLY_FINISHED && work->merging + 1 < SF_MOST_COPIED_TOGETHER;
        sf_merge_request request = {
            work->points[work->merged + work->merging++], {next->kind, next->run}, more};
        sf_fail(&request.outcome.error, "%s", next->failure ? next->failure : "");
        sf_worker_send(&work->runner->merger, &request, sizeof request);
    }
}

static void watch(backlog *work) {
    sf_runner *runner = work->runner;
    const sf_observer *observer = &runner->context.config.observer;
    if (observer->stop && *observer->stop)
        halt(work, &(sf_error){SF_ERROR_INTERRUPTED, "interrupted"});
    runner->tally.running = 0;
    for (int32_t i = 0; i < runner->slot_count; i++) {
        worker_slot *slot = &runner->slots[i];
        if (!slot->busy) continue;
        slot->stuck |= sf_worker_stuck_ns(&slot->worker) > runner->hook_limit_ns;
        if (slot->stuck || (is_halted(work) && sf_clock_ns() - work->halted_ns > grace_ns))
            sf_worker_kill(&slot->worker);
        int64_t jobs = work->points[slot->point].jobs;
        if (jobs == 0) jobs = sf_max(cell_of(work, slot->point)->jobs, 1);
        runner->tally.running +=
            fmin((double)slot->worker.control->finished_jobs / (double)jobs, 1);
    }
    if (observer->progress) observer->progress(observer->context, &runner->tally);
}

static void work_through(backlog *work) {
    for (watch(work); work->merged < (is_halted(work) ? work->started : work->count); watch(work)) {
        fill_slots(work);
        merge_next(work);
        listen_to_workers(work);
    }
    for (size_t i = 0; i < work->started; i++) free(work->outcomes[i].failure);
}

bool sf_runner_run(sf_runner *runner, const sf_point *points, size_t count, int64_t *runs,
                   sf_error *error) {
    memset(runs, 0, count * sizeof *runs);
    runner->tally.asked += (int64_t)count;
    // One more outcome, never known, ends the list.
    backlog work = {runner, points, runs, calloc(count + 1, sizeof(outcome)), count};
    if (!work.outcomes) return sf_no_memory(error);
    work_through(&work);
    free(work.outcomes);
    if (is_halted(&work)) *error = work.halt;
    return !is_halted(&work);
}

sf_tally sf_runner_tally(const sf_runner *runner) {
    return runner->tally;
}

void sf_runner_close(sf_runner *runner) {
    for (int32_t i = 0; i < runner->slot_count; i++) sf_worker_end(&runner->slots[i].worker, NULL);
    sf_worker_end(&runner->merger, NULL);
    sf_scratch_close(&runner->context.scratch);
    free(runner->channels);
    free(runner->slots);
    free(runner);
}
