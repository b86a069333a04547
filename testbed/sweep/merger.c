#include "testbed/sweep/merger.h"

#include <stdlib.h>

// A run that failed early, or badly, has nothing to copy; its failure is reported all the same.
static void store_partial(sf_database *database, const char *scratch, const char *failure) {
    sf_copy_result copy;
    sf_error ignored;
    if (sf_database_copy(database, scratch, true, &copy, &ignored) && copy.copied)
        sf_database_set_failure(database, copy.last_run, failure, &ignored);
}

// Requests that are committed together. Only finished runs come several at a time.
typedef struct merge_group {
    sf_reply outcome; // of the last
    char *scratches[SF_MOST_COPIED_TOGETHER];
    sf_copy_result copies[SF_MOST_COPIED_TOGETHER];
    size_t count;
} merge_group;

static bool store(sf_database *database, const char *experiment, merge_group *group,
                  sf_error *error) {
    for (size_t i = 0; i < group->count; i++)
        if (!group->scratches[i]) return sf_no_memory(error);
    const sf_reply *outcome = &group->outcome;
    switch (outcome->kind) {
    case SF_REPLY_REUSED:
        group->copies->last_run = outcome->run;
        return sf_experiment_include(database, experiment, outcome->run, error);
    case SF_REPLY_FINISHED:
        return sf_database_copy_together(database, group->scratches, group->count, group->copies,
                                         error);
    default: store_partial(database, *group->scratches, outcome->error.message); return true;
    }
}

static bool receive_group(sf_worker *self, const sf_task_context *context, merge_group *group) {
    sf_merge_request request = {.more = true};
    while (request.more && sf_worker_receive(self, &request, sizeof request))
        group->scratches[group->count++] = sf_task_scratch_path(context, &request.point);
    group->outcome = request.outcome;
    return !request.more;
}

// A scratch database goes only once its run is committed, so a kill loses nothing.
static bool answer(sf_worker *self, const merge_group *group) {
    bool ok = true;
    for (size_t i = 0; ok && i < group->count; i++) {
        sf_scratch_remove(group->scratches[i]);
        sf_reply reply = {SF_REPLY_FINISHED, group->copies[i].last_run};
        ok = sf_worker_send(self, &reply, sizeof reply);
    }
    return ok;
}

void sf_merger_serve(sf_worker *self, void *context) {
    const sf_task_context *shared = context;
    sf_reply failure = {.kind = SF_REPLY_HOPELESS};
    sf_database *database =
        sf_database_open(shared->config.database, SF_DATABASE_WRITE, &failure.error);
    for (bool ok = true; ok;) {
        merge_group group = {0};
        ok = receive_group(self, shared, &group) &&
             (database && store(database, shared->config.experiment, &group, &failure.error)
                  ? answer(self, &group)
                  : sf_worker_send(self, &failure, sizeof failure));
        for (size_t i = 0; i < group.count; i++) free(group.scratches[i]);
    }
    sf_database_close(database);
}
