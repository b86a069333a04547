#include "testbed/check/check.h"

#include "base/shipped.h"
#include "testbed/check/entropy.h"
#include "testbed/check/trial.h"
#include "testbed/sweep/worker.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// A hook is stuck after this much processor time or, if it sleeps, this much on the wall.
#define STUCK_CPU_NS (2 * SF_SECOND)
#define STUCK_WALL_NS (20 * SF_SECOND)

// What a worker replies. It plays the workload twice: a global variable shows in the second.
typedef struct outcome {
    sf_policy_trial trials[2];
    sf_error error;
} outcome;

typedef struct checker {
    const sf_check_request *request;
    sf_spec *spec;
    const sf_device *device;
    sf_workload workload;
    bool audit;
    outcome latest;
    sf_policy_report *report;
    int64_t deciding_ns;
} checker;

SF_PRINTF(3, 4) static void note(checker *self, sf_fault fault, const char *format, ...) {
    sf_finding *finding = &self->report->findings[fault];
    if (finding->found) return;
    finding->found = true;
    finding->seed = self->workload.seed;
    snprintf(finding->workload, sizeof finding->workload, "%s", self->workload.path);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding->detail, sizeof finding->detail, format, arguments);
    va_end(arguments);
}

static void play(sf_worker *worker, void *context) {
    const checker *self = context;
    // An inherited handler, such as a sanitizer's, would hide how the policy died.
    signal(SIGSEGV, SIG_DFL);
    // What a policy prints must not get into the report.
    dup2(STDERR_FILENO, STDOUT_FILENO);
    setvbuf(stdout, NULL, _IONBF, 0);
    outcome reply = {0};
    sf_spec *spec = self->spec;
    if (self->audit)
        spec = sf_policy_displace(spec, self->request->spec, self->workload.seed, &reply.error);
    for (int i = 0; i < (self->audit ? 1 : 2) && reply.error.kind == SF_ERROR_NONE; i++)
        sf_try_policy(spec, &self->workload, self->device, self->audit, &worker->control->pulse,
                      &reply.trials[i], &reply.error);
    sf_worker_send(worker, &reply, sizeof reply);
}

// Waits until the worker has replied or ended, and gives false if it is stuck instead.
static bool await(sf_worker *worker) {
    enum { POLL_MS = 50 };
    for (int64_t moved_ns = sf_clock_ns(); !sf_worker_is_ready(worker, POLL_MS);) {
        if (worker->control->pulse != worker->pulse) moved_ns = sf_clock_ns();
        if (sf_worker_stuck_ns(worker) > STUCK_CPU_NS || sf_clock_ns() - moved_ns > STUCK_WALL_NS)
            return false;
    }
    return true;
}

static sf_fault fault_of(const sf_error *error) {
    return strstr(error->message, SF_STALLED)             ? SF_FAULT_STALL
           : strstr(error->message, SF_WAKES_WITHOUT_END) ? SF_FAULT_ENDLESS_WAKE_UPS
                                                          : SF_FAULT_INVALID_CHOICE;
}

static const char *likely_cause(int number) {
    if (number == SIGFPE)
        return ". It divided by zero: remaining_ns is 0 after a job's last dispatch, and a copy "
               "has no blocks";
    if (number == SIGSEGV)
        return ". sf_best, sf_next_slice and sf_user_key may give NULL, and there is no state "
               "without .state_bytes or .model_state_bytes";
    return "";
}

// `finished` says whether the worker played to the end.
static bool play_in_worker(checker *self, bool audit, bool *finished, sf_error *error) {
    sf_worker worker = {0};
    self->audit = audit;
    if (!sf_worker_start(&worker, play, self, error)) return false;
    outcome *reply = &self->latest;
    bool stuck = !await(&worker);
    if (stuck) sf_worker_kill(&worker);
    bool replied = sf_worker_receive(&worker, reply, sizeof *reply);
    int signal_number = sf_worker_end(&worker, NULL);

    *finished = false;
    if (stuck) {
        note(self, SF_FAULT_ENDLESS_LOOP, "a hook did not return within %s",
             sf_rough_duration(STUCK_CPU_NS).text);
    } else if (signal_number) {
        note(self, SF_FAULT_CRASH, "%s; `sofrito run` under gdb shows where%s",
             strsignal(signal_number), likely_cause(signal_number));
    } else if (!replied) {
        note(self, SF_FAULT_CRASH, "the policy ended the process");
    } else if (reply->error.kind == SF_ERROR_INPUT) {
        *error = reply->error;
        return self->request->workload
                   ? false
                   : sf_bad_input(error,
                                  "%s; to check it on a workload of your own, add --workload",
                                  error->message);
    } else if (reply->error.kind != SF_ERROR_NONE) {
        note(self, fault_of(&reply->error), "%s", reply->error.message);
    } else {
        *finished = true;
    }
    return true;
}

static void count_trial(checker *self, const sf_policy_trial *trial) {
    sf_policy_report *report = self->report;
    report->finished_runs++;
    report->jobs += trial->jobs;
    report->dropped_jobs += trial->dropped_jobs;
    report->decisions += trial->decisions;
    self->deciding_ns += trial->deciding_ns;
    if (trial->starved_job != SF_ABSENT)
        note(self, SF_FAULT_STARVATION,
             "job %" PRId64 " of model \"%s\" ended only once arrivals had stopped, after %" PRId64
             " or more later jobs",
             trial->starved_job, self->workload.models[trial->starved_model].name,
             trial->overtaken_by);
}

static bool check_workload(checker *self, sf_error *error) {
    const sf_policy_trial *trials = self->latest.trials;
    bool finished;
    self->report->runs++;
    const char *clock = sf_policy_clock(self->spec);
    if (clock)
        note(self, SF_FAULT_NON_DETERMINISM,
             "it calls %s(); take the time from the host's now_ns, and a seed from an option",
             clock);
    if (!play_in_worker(self, false, &finished, error)) return false;
    if (!finished) return true;
    count_trial(self, &trials[1]);
    uint64_t hash = trials[0].rows_hash;
    if (trials[1].rows_hash != hash)
        note(self, SF_FAULT_NON_DETERMINISM,
             "a second run in one process differed; look for a global, rand() or an address");

    if (!play_in_worker(self, true, &finished, error)) return false;
    if (finished && trials[0].stale_job != SF_ABSENT)
        note(self, SF_FAULT_STALE_RANK,
             "the rank of job %" PRId64 " changed while it was cached; leave the time out of it, "
             "keep it in the job's word, or call sf_rerank",
             trials[0].stale_job);
    else if (finished && trials[0].rows_hash != hash)
        note(self, SF_FAULT_NON_DETERMINISM,
             "a run in another process differed; look for an address, a process id or "
             "uninitialised memory");
    return true;
}

static bool check_seed(checker *self, const char *path, int64_t seed, sf_error *error) {
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, seed);
    sf_settings overrides = {0};
    bool ok = sf_settings_put(&overrides, "seed", text, error) &&
              sf_settings_put_all(&overrides, sf_spec_model_keys(self->spec), error) &&
              sf_workload_load(path, &overrides, &self->workload, NULL, error);
    sf_settings_free(&overrides);
    if (!ok) return false;
    ok = sf_workload_place_partitions(&self->workload, self->device, NULL, error) &&
         sf_workload_place_tokens(&self->workload, self->device, NULL, error) &&
         check_workload(self, error);
    sf_workload_free(&self->workload);
    return ok;
}

static bool check_all(checker *self, const char *const *paths, size_t count, sf_error *error) {
    const sf_finding *findings = self->report->findings;
    for (int64_t seed = 1; seed <= self->request->seeds; seed++)
        for (size_t i = 0; i < count; i++) {
            if (findings[SF_FAULT_ENDLESS_LOOP].found || findings[SF_FAULT_ENDLESS_WAKE_UPS].found)
                return true;
            if (!check_seed(self, paths[i], seed, error)) return false;
        }
    return true;
}

static bool check_shipped(checker *self, sf_error *error) {
    glob_t paths;
    if (!sf_shipped_list("checks", ".ini", &paths, error)) return false;
    bool ok = check_all(self, (const char *const *)paths.gl_pathv, paths.gl_pathc, error);
    globfree(&paths);
    return ok;
}

bool sf_check_policy(const sf_check_request *request, const sf_device *device,
                     sf_policy_report *report, sf_error *error) {
    *report = (sf_policy_report){0};
    checker self = {request, sf_spec_open(request->spec, error), device, .report = report};
    if (!self.spec) return false;
    bool ok = request->workload ? check_all(&self, &request->workload, 1, error)
                                : check_shipped(&self, error);
    report->ns_per_decision =
        report->decisions ? (double)self.deciding_ns / (double)report->decisions : NAN;
    sf_spec_close(self.spec);
    return ok;
}
