#include "testbed/sweep/merger.h"

#include "database/database.h"

#include <stdlib.h>

// A run that failed early, or badly, has nothing to copy; its failure is reported all the same.
static void store_partial(sf_database *database, const char *part, const char *failure) {
    sf_copy_result copy;
    sf_error ignored;
    if (sf_database_copy(database, part, true, &copy, &ignored) && copy.copied)
        sf_database_set_failure(database, copy.last_run, failure, &ignored);
}

static bool store(sf_database *database, const char *experiment, const char *part,
                  const sf_reply *outcome, sf_reply *reply) {
    sf_copy_result copy;
    switch (outcome->kind) {
    case SF_REPLY_REUSED:
        reply->run = outcome->run;
        return sf_experiment_include(database, experiment, outcome->run, &reply->error);
    case SF_REPLY_FINISHED:
        if (!sf_database_copy(database, part, false, &copy, &reply->error)) return false;
        reply->run = copy.last_run;
        return true;
    default: store_partial(database, part, outcome->error.message); return true;
    }
}

static sf_reply file(const sf_task_context *context, sf_database *database,
                     const sf_filing *filing) {
    sf_reply reply = {.kind = SF_REPLY_HOPELESS};
    char *part = sf_task_part(context, &filing->point);
    if (!part) {
        sf_no_memory(&reply.error);
    } else if (store(database, context->config.experiment, part, &filing->outcome, &reply)) {
        sf_part_remove(part);
        reply.kind = SF_REPLY_FINISHED;
    }
    free(part);
    return reply;
}

void sf_merger_serve(sf_worker *self, void *context) {
    const sf_task_context *shared = context;
    sf_reply reply = {.kind = SF_REPLY_HOPELESS};
    sf_database *database =
        sf_database_open(shared->config.database, SF_DATABASE_WRITE, &reply.error);
    for (sf_filing filing; sf_worker_receive(self, &filing, sizeof filing);) {
        if (database) reply = file(shared, database, &filing);
        if (!sf_worker_send(self, &reply, sizeof reply)) break;
    }
    sf_database_close(database);
}
