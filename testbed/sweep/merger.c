#include "testbed/sweep/merger.h"

#include "database/database.h"

#include <stdlib.h>

// A run that failed early, or badly, has nothing to copy; its failure is reported all the same.
static void store_partial(sf_database *database, const char *scratch, const char *failure) {
    sf_copy_result copy;
    sf_error ignored;
    if (sf_database_copy(database, scratch, true, &copy, &ignored) && copy.copied)
        sf_database_set_failure(database, copy.last_run, failure, &ignored);
}

static bool store(sf_database *database, const char *experiment, const char *scratch,
                  const sf_reply *outcome, sf_reply *reply) {
    sf_copy_result copy;
    switch (outcome->kind) {
    case SF_REPLY_REUSED:
        reply->run = outcome->run;
        return sf_experiment_include(database, experiment, outcome->run, &reply->error);
    case SF_REPLY_FINISHED:
        if (!sf_database_copy(database, scratch, false, &copy, &reply->error)) return false;
        reply->run = copy.last_run;
        return true;
    default: store_partial(database, scratch, outcome->error.message); return true;
    }
}

static sf_reply merge(const sf_task_context *context, sf_database *database,
                      const sf_merge_request *request) {
    sf_reply reply = {.kind = SF_REPLY_HOPELESS};
    char *scratch = sf_task_scratch_path(context, &request->point);
    if (!scratch) {
        sf_no_memory(&reply.error);
    } else if (store(database, context->config.experiment, scratch, &request->outcome, &reply)) {
        sf_scratch_remove(scratch);
        reply.kind = SF_REPLY_FINISHED;
    }
    free(scratch);
    return reply;
}

void sf_merger_serve(sf_worker *self, void *context) {
    const sf_task_context *shared = context;
    sf_reply reply = {.kind = SF_REPLY_HOPELESS};
    sf_database *database =
        sf_database_open(shared->config.database, SF_DATABASE_WRITE, &reply.error);
    for (sf_merge_request request; sf_worker_receive(self, &request, sizeof request);) {
        if (database) reply = merge(shared, database, &request);
        if (!sf_worker_send(self, &reply, sizeof reply)) break;
    }
    sf_database_close(database);
}
