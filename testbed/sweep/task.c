#include "testbed/sweep/task.h"

#include "base/hash.h"
#include "database/database.h"
#include "testbed/run/run.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct task_state {
    const sf_task_context *context;
    sf_worker *self;
    sf_warnings warnings;
    sf_runtime *runtime;
} task_state;

char *sf_task_scratch_path(const sf_task_context *context, const sf_point *point) {
    uint64_t hash = sf_hash_integer(SF_HASH_START, (int64_t)point->cell);
    hash = sf_hash_integer(sf_hash_integer(hash, point->seed), point->jobs);
    return sf_scratch_path(&context->scratch, sf_hash_text(hash, sf_real_text(point->rate).text));
}

static void send_warning(void *context, const char *message) {
    const sf_worker *self = context;
    sf_reply reply = {self->control->finished_jobs > 0 ? SF_REPLY_RUN_WARNING : SF_REPLY_WARNING};
    sf_fail(&reply.error, "%s", message);
    sf_worker_send(self, &reply, sizeof reply);
}

static bool put_integer(sf_settings *keys, const char *key, int64_t value, sf_error *error) {
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    return sf_keys_put(keys, key, text, error);
}

static bool request_point(sf_run_request *request, const sf_cell *cell, const sf_point *point,
                          sf_error *error) {
    if (!sf_run_request_copy(request, &cell->request, error) ||
        !put_integer(&request->keys, "seed", point->seed, error))
        return false;
    if (point->jobs && !(put_integer(&request->keys, "jobs", point->jobs, error) &&
                         sf_keys_put(&request->keys, "duration", "", error)))
        return false;
    sf_short_text rate = sf_real_text(point->rate);
    return point->rate == 0 || (sf_keys_put(&request->keys, "rate", rate.text, error) &&
                                sf_keys_put(&request->varied, "rate", rate.text, error));
}

static bool find(const char *path, uint64_t identity, int64_t *run, sf_error *error) {
    sf_database *database = sf_database_open(path, SF_DATABASE_READ, error);
    if (!database) return false;
    bool ok = sf_database_find(database, identity, run, error);
    sf_database_close(database);
    return ok;
}

static sf_reply_kind run_setup(task_state *me, sf_setup *setup, const char *scratch,
                               sf_reply *reply) {
    const sf_runner_config *config = &me->context->config;
    sf_error *error = &reply->error;
    if (!me->runtime) me->runtime = sf_runtime_open(setup, &me->warnings, error);
    if (!me->runtime) return SF_REPLY_HOPELESS;
    if (!sf_runtime_load(me->runtime, setup, error)) return SF_REPLY_FAILED;

    uint64_t identity = setup->identity;
    if (!find(config->database, identity, &reply->run, error)) return SF_REPLY_FAILED;
    if (reply->run) return SF_REPLY_REUSED;
    int64_t id;
    if (find(scratch, identity, &id, error) && id) return SF_REPLY_FINISHED;

    sf_scratch_remove(scratch);
    sf_destination destination = {scratch, config->experiment, .scratch = true};
    sf_run run;
    return sf_run_open_workload(&run, setup, me->runtime, destination, &me->warnings, error) &&
                   sf_run_play(&run, me->self->control, error)
               ? SF_REPLY_FINISHED
               : SF_REPLY_FAILED;
}

static sf_reply run_point(task_state *me, const sf_point *point) {
    sf_grid *grid = me->context->grid;
    sf_reply reply = {.kind = SF_REPLY_FAILED};
    sf_run_request request = {0};
    sf_setup setup = {0};
    char *scratch = sf_task_scratch_path(me->context, point);
    if (!scratch)
        sf_no_memory(&reply.error);
    else if (request_point(&request, &grid->cells[point->cell], point, &reply.error) &&
             sf_setup_load(&request, &grid->inputs, &setup, NULL, &reply.error))
        reply.kind = run_setup(me, &setup, scratch, &reply);
    sf_setup_free(&setup);
    sf_run_request_free(&request);
    free(scratch);
    return reply;
}

void sf_task_serve(sf_worker *self, void *context) {
    task_state me = {context, self, {send_warning, self}};
    for (sf_point point; sf_worker_receive(self, &point, sizeof point);) {
        sf_reply reply = run_point(&me, &point);
        if (!sf_worker_send(self, &reply, sizeof reply)) break;
    }
    if (me.runtime) sf_runtime_close(me.runtime);
}
