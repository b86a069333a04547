#include "gpu_backend/cuda/ahead.h"

#include "base/array.h"
#include "base/units.h"

#include <stdlib.h>

// How long a gate stays closed on an idle stream.
#define HOLD_NS (100 * SF_US)
// A launch blocks if its hardware queue is full, and then could not open the gate that fills it.
// Queues hold over a thousand launches, and this many stages at most go in after a closed gate.
enum { MOST_STAGES_BEHIND = 256 };
enum { NO_CUT = -1, SEVERAL_CUTS = -2 };

// The slice that one replica of one model is expected to run next.
typedef struct guess {
    enum { NONE, PLANNED, GATED, RELEASED } state;
    bool listed;
    sf_launch launch;
    sf_gpu_stream *stream;
    uint32_t mark;
    int64_t stages_before; // the count of all stages launched, when its gate went in
    int64_t idle_since_ns; // of its stream, or 0
} guess;

typedef struct lookup {
    guess *guesses;  // by replica; a model's programs share them, as they share its buffers
    int32_t *cut_at; // by stage: the one cut that starts there
} lookup;

struct sf_ahead {
    const sf_programs *programs;
    sf_gpu_streams *streams;
    lookup *lookups; // by program
    guess *guesses;
    guess **list; // holds at least those that are planned or gated
    int32_t list_count;
    int64_t stages, launched, unchosen;
};

static bool index_cuts(lookup *entry, const sf_program *program) {
    int32_t stages = program->profile->stage_count;
    entry->cut_at = calloc((size_t)stages + 1, sizeof *entry->cut_at);
    if (!entry->cut_at) return false;
    for (int32_t i = 0; i <= stages; i++) entry->cut_at[i] = NO_CUT;
    for (int32_t i = 0; i < program->cut_count; i++) {
        int32_t *cut = &entry->cut_at[program->cuts[i].first_stage];
        *cut = *cut == NO_CUT ? i : SEVERAL_CUTS;
    }
    return true;
}

static bool allocate(sf_ahead *ahead) {
    const sf_programs *programs = ahead->programs;
    size_t models = 1, replicas = 1;
    for (int32_t i = 0; i < programs->count; i++) {
        models = (size_t)sf_max((int64_t)models, programs->items[i].program->model + 1);
        replicas = (size_t)sf_max((int64_t)replicas, programs->items[i].replica_count);
    }
    ahead->lookups = calloc((size_t)programs->count + 1, sizeof *ahead->lookups);
    ahead->guesses = calloc(models * replicas, sizeof *ahead->guesses);
    ahead->list = calloc(models * replicas, sizeof *ahead->list);
    if (!ahead->lookups || !ahead->guesses || !ahead->list) return false;
    for (int32_t i = 0; i < programs->count; i++) {
        const sf_program *program = programs->items[i].program;
        ahead->lookups[i].guesses = &ahead->guesses[(size_t)program->model * replicas];
        if (!index_cuts(&ahead->lookups[i], program)) return false;
    }
    return true;
}

sf_ahead *sf_ahead_open(const sf_programs *programs, sf_gpu_streams *streams, sf_error *error) {
    sf_ahead *ahead = calloc(1, sizeof *ahead);
    if (ahead) *ahead = (sf_ahead){.programs = programs, .streams = streams};
    if (ahead && allocate(ahead)) return ahead;
    sf_no_memory(error);
    sf_ahead_close(ahead);
    return NULL;
}

static sf_cut cut_of(const sf_ahead *ahead, const sf_launch *launch) {
    return ahead->programs->items[launch->program].program->cuts[launch->cut];
}

static void release(guess *one) {
    atomic_store_explicit(&one->stream->words->released, one->mark, memory_order_release);
    one->state = RELEASED;
}

static void release_unchosen(sf_ahead *ahead, guess *one) {
    release(one);
    ahead->unchosen++;
}

// Opens the gates that `stages` more on `stream` would be stuck behind.
static void make_way(sf_ahead *ahead, const sf_gpu_stream *stream, int32_t stages) {
    ahead->stages += stages;
    for (int32_t i = 0; i < ahead->list_count; i++) {
        guess *one = ahead->list[i];
        if (one->state == PLANNED && one->stream == stream) one->state = NONE;
        if (one->state == GATED &&
            (one->stream == stream || ahead->stages - one->stages_before > MOST_STAGES_BEHIND))
            release_unchosen(ahead, one);
    }
}

// Guesses only where the policy has no choice of cut, since running a stage twice would be wrong.
static void plan_next(sf_ahead *ahead, guess *one, const sf_launch *launch, sf_gpu_stream *stream) {
    sf_cut cut = cut_of(ahead, launch);
    one->state = NONE;
    one->stream = stream;
    one->launch = *launch;
    one->launch.cut = ahead->lookups[launch->program].cut_at[cut.first_stage + cut.stages];
    if (one->launch.cut < 0 || cut_of(ahead, &one->launch).stages > MOST_STAGES_BEHIND) return;
    one->state = PLANNED;
    if (!one->listed) ahead->list[ahead->list_count++] = one;
    one->listed = true;
}

bool sf_ahead_claim(sf_ahead *ahead, const sf_launch *launch, sf_gpu_stream *stream, bool *found,
                    sf_error *error) {
    guess *one = &ahead->lookups[launch->program].guesses[launch->replica];
    bool enqueued = one->state == GATED || one->state == RELEASED;
    *found = enqueued && one->launch.job == launch->job;
    bool as_guessed = *found && one->stream == stream;
    if (one->state == GATED && as_guessed) release(one);
    if (one->state == GATED) release_unchosen(ahead, one);
    make_way(ahead, stream, *found ? 0 : cut_of(ahead, launch).stages);
    // The replica's buffers are the other stream's until it is done with them.
    if (enqueued && one->stream != stream &&
        !SF_CU(error, cuStreamWaitValue32, stream->target.handle,
               sf_cuda_address(&one->stream->words->reached), one->mark, CU_STREAM_WAIT_VALUE_GEQ))
        return false;
    if (*found && !as_guessed && !sf_gpu_stream_mark(stream, error)) return false;
    plan_next(ahead, one, launch, stream);
    return true;
}

static bool launch_gated(sf_ahead *ahead, guess *one, sf_error *error) {
    sf_gpu_stream *stream = one->stream;
    one->stages_before = ahead->stages;
    make_way(ahead, stream, cut_of(ahead, &one->launch).stages);
    one->state = GATED;
    one->mark = stream->mark + 1;
    one->idle_since_ns = 0;
    ahead->launched++;
    return SF_CU(error, cuStreamWaitValue32, stream->target.handle,
                 sf_cuda_address(&stream->words->released), one->mark, CU_STREAM_WAIT_VALUE_GEQ) &&
           sf_gpu_slice_launch(sf_programs_slice(ahead->programs, &one->launch, stream->target),
                               stream->target, error) &&
           sf_gpu_stream_mark(stream, error);
}

bool sf_ahead_tend(sf_ahead *ahead, int64_t now_ns, sf_error *error) {
    guess *next = NULL;
    for (int32_t i = ahead->list_count; i-- > 0;) {
        guess *one = ahead->list[i];
        bool idle = one->stream->oldest < 0;
        if (one->state == GATED && idle && one->idle_since_ns == 0) one->idle_since_ns = now_ns;
        if (one->state == GATED && idle && now_ns - one->idle_since_ns > HOLD_NS)
            release_unchosen(ahead, one);
        // The policy has passed this job over.
        if (one->state == PLANNED && idle) one->state = NONE;
        if (one->state == PLANNED) next = one;
        one->listed = one->state == PLANNED || one->state == GATED;
        if (!one->listed) ahead->list[i] = ahead->list[--ahead->list_count];
    }
    return !next || launch_gated(ahead, next, error);
}

void sf_ahead_abandon(sf_ahead *ahead, int32_t program, int32_t replica) {
    guess *one = &ahead->lookups[program].guesses[replica];
    if (one->state == PLANNED) one->state = NONE;
    if (one->state == GATED) release_unchosen(ahead, one);
}

void sf_ahead_finish(sf_ahead *ahead, const sf_warnings *warnings) {
    for (int32_t i = 0; i < ahead->list_count; i++)
        if (ahead->list[i]->state == GATED) release(ahead->list[i]);
    if (ahead->unchosen > 0)
        sf_warn(warnings,
                "%lld of the %lld slices launched ahead ran before the policy chose them, or on "
                "another stream; gpu.ahead=no follows the policy exactly",
                (long long)ahead->unchosen, (long long)ahead->launched);
}

void sf_ahead_close(sf_ahead *ahead) {
    if (!ahead) return;
    for (int32_t i = 0; ahead->lookups && ahead->lookups[i].cut_at; i++)
        free(ahead->lookups[i].cut_at);
    free(ahead->lookups);
    free(ahead->guesses);
    free(ahead->list);
    free(ahead);
}
