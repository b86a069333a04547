// Opens and closes a scheduler.
#include "base/options.h"
#include "base/thread.h"
#include "serve/in_process/scheduler.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_QUEUE_SIZE = 4096 };

static bool choose(const char *name, const char *const *choices, const char *value, int *index,
                   sf_error *error) {
    sf_option option = {.name = name, .type = SF_OPTION_CHOICE, .choices = choices};
    return !value || sf_option_set(&option, index, value, error);
}

static bool fill_request(sf_run_request *request, const sf_scheduler_config *config,
                         sf_error *error) {
    static const char *const levels[] = {"jobs", "slices", "kernels", "blocks", NULL};
    int backend = SF_BACKEND_GPU, level = SF_LOG_JOBS;
    if (!choose("backend", sf_backend_names, config->backend, &backend, error) ||
        !choose("log", levels, config->log, &level, error))
        return false;
    if (!config->workload) return sf_bad_input(error, "a scheduler needs a workload");
    if (config->database == NULL && (config->log || config->experiment))
        return sf_bad_input(error, "a log level or an experiment needs a database");
    request->workload = config->workload;
    request->policy = config->policy ? config->policy : "srpt";
    request->default_policy = !config->policy;
    request->backend = (sf_backend_kind)backend;
    request->scope = (sf_log_scope){(sf_log_level)level, 0, SF_NEVER};
    for (const char *const *pair = config->keys; pair && *pair; pair++)
        if (!sf_settings_parse(&request->keys, *pair, error)) return false;
    return true;
}

static bool make_slots(sf_scheduler *scheduler, int32_t queue_size, sf_error *error) {
    if (queue_size < 0) return sf_bad_input(error, "queue_size must be at least 1");
    size_t count = queue_size ? (size_t)queue_size : DEFAULT_QUEUE_SIZE;
    scheduler->slots = calloc(count, sizeof *scheduler->slots);
    if (!scheduler->slots || !sf_channel_open(&scheduler->submitted, count) ||
        !sf_channel_open(&scheduler->finished, count + 1))
        return sf_no_memory(error);
    for (size_t i = 1; i < count; i++) scheduler->slots[i - 1].next_free = &scheduler->slots[i];
    scheduler->free_slots = scheduler->slots;
    scheduler->slot_count = (int32_t)count;
    return true;
}

static bool close_run(sf_scheduler *scheduler, bool ok, sf_error *error) {
    for (size_t i = 0; i < scheduler->late_warnings.count; i++)
        sf_warn(&scheduler->engine.run.warnings, "%s", scheduler->late_warnings.items[i].key);
    return sf_engine_close(&scheduler->engine, ok, error);
}

static bool start_thread(sf_scheduler *scheduler, sf_error *error) {
    if (!sf_doorbell_open(&scheduler->doorbell))
        return sf_fail(error, "cannot start the dispatcher: %s", strerror(errno));
    if (!sf_thread_start(&scheduler->thread, sf_scheduler_dispatch, scheduler, error)) return false;
    while (sem_wait(&scheduler->started) != 0) continue;
    return true;
}

static void free_scheduler(sf_scheduler *scheduler) {
    sf_engine_free(&scheduler->engine);
    sf_run_request_free(&scheduler->request);
    sf_settings_free(&scheduler->late_warnings);
    sf_channel_close(&scheduler->submitted);
    sf_channel_close(&scheduler->finished);
    if (scheduler->doorbell.file >= 0) close(scheduler->doorbell.file);
    sem_destroy(&scheduler->started);
    pthread_mutex_destroy(&scheduler->lock);
    free(scheduler->slots);
    free(scheduler);
}

static void ignore_warning(void *context, const char *message) {
    (void)context, (void)message;
}

static bool set_up(sf_scheduler *scheduler, const sf_scheduler_config *given, sf_error *error) {
    sf_scheduler_config config;
    if (!sf_copy_sized(&config, sizeof config, given,
                       SF_SIZE_THROUGH(sf_scheduler_config, warnings)))
        return sf_bad_input(error,
                            "set sf_scheduler_config.size to its sizeof, and leave the members "
                            "that Sofrito %s lacks at 0",
                            SF_VERSION);
    scheduler->warnings = config.warnings.emit ? config.warnings : (sf_warnings){ignore_warning};
    sf_destination destination = {config.database, config.experiment};
    return fill_request(&scheduler->request, &config, error) &&
           make_slots(scheduler, config.queue_size, error) &&
           sf_engine_load(&scheduler->engine, &scheduler->request, &scheduler->warnings, error) &&
           sf_engine_open(&scheduler->engine, destination, &scheduler->warnings, error) &&
           (start_thread(scheduler, error) || close_run(scheduler, false, error));
}

sf_scheduler *sf_scheduler_open_with(const sf_scheduler_config *config, sf_capturer capturer,
                                     sf_error *error) {
    sf_scheduler *scheduler = calloc(1, sizeof *scheduler);
    if (!scheduler) {
        sf_no_memory(error);
        return NULL;
    }
    scheduler->request.capturer = capturer;
    scheduler->doorbell.file = -1;
    pthread_mutex_init(&scheduler->lock, NULL);
    sem_init(&scheduler->started, 0, 0);
    if (!set_up(scheduler, config, error))
        free_scheduler(scheduler);
    else if (sf_scheduler_failure(scheduler))
        sf_scheduler_close(scheduler, error);
    else
        return scheduler;
    return NULL;
}

sf_scheduler *sf_scheduler_open(const sf_scheduler_config *config, sf_error *error) {
    return sf_scheduler_open_with(config, (sf_capturer){0}, error);
}

bool sf_scheduler_close(sf_scheduler *scheduler, sf_error *error) {
    sf_scheduler_stop(scheduler, false);
    pthread_join(scheduler->thread, NULL);
    const sf_error *failure = sf_scheduler_failure(scheduler);
    if (failure) *error = *failure;
    bool ok = close_run(scheduler, !failure, error);
    free_scheduler(scheduler);
    return ok;
}
