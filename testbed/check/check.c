#include "testbed/check/check.h"

#include "base/shipped.h"
#include "testbed/check/entropy.h"
#include "testbed/check/trial.h"
#include "testbed/sweep/worker.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// A hook is stuck after this much processor time or, if it sleeps, this much on the wall.
#define STUCK_CPU_NS (2 * SF_SECOND)
#define STUCK_WALL_NS (20 * SF_SECOND)

// Shared with the child. It plays the workload twice: a global variable shows in the second.
typedef struct outcome {
    sf_policy_trial trials[2];
    sf_error error;
    bool ended;
} outcome;

typedef struct checker {
    const sf_check_request *request;
    sf_spec *spec;
    const sf_device *device;
    sf_workload workload;
    outcome *shared;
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

_Noreturn static void be_child(const checker *self, bool audit) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // An inherited handler, such as a sanitizer's, would hide how the policy died.
    signal(SIGSEGV, SIG_DFL);
    // What a policy prints must not get into the report.
    dup2(STDERR_FILENO, STDOUT_FILENO);
    setvbuf(stdout, NULL, _IONBF, 0);
    outcome *shared = self->shared;
    sf_spec *spec = self->spec;
    if (audit)
        spec = sf_policy_displace(spec, self->request->spec, self->workload.seed, &shared->error);
    for (int i = 0; i < (audit ? 1 : 2) && shared->error.kind == SF_ERROR_NONE; i++)
        sf_try_policy(spec, &self->workload, self->device, audit, &shared->trials[i],
                      &shared->error);
    shared->ended = true;
    _exit(0);
}

// Returns false if the child had to be killed.
static bool await(const outcome *shared, pid_t child, int *status) {
    int64_t turns = -1, moved_cpu_ns = 0, moved_wall_ns = 0;
    while (waitpid(child, status, WNOHANG) == 0) {
        int64_t latest = shared->trials[0].turns + shared->trials[1].turns;
        if (latest != turns) {
            turns = latest;
            moved_cpu_ns = sf_process_cpu_ns(child);
            moved_wall_ns = sf_clock_ns();
        } else if (sf_process_cpu_ns(child) - moved_cpu_ns > STUCK_CPU_NS ||
                   sf_clock_ns() - moved_wall_ns > STUCK_WALL_NS) {
            kill(child, SIGKILL);
            waitpid(child, status, 0);
            return false;
        }
        nanosleep(&(struct timespec){.tv_nsec = SF_MS}, NULL);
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

// `finished` says whether the child played to the end.
static bool play_in_child(checker *self, bool audit, bool *finished, sf_error *error) {
    outcome *shared = memset(self->shared, 0, sizeof *self->shared);
    fflush(NULL);
    pid_t child = fork();
    if (child < 0) return sf_fail(error, "cannot start a process: %s", strerror(errno));
    if (child == 0) be_child(self, audit);

    int status = 0;
    *finished = false;
    if (!await(shared, child, &status)) {
        note(self, SF_FAULT_ENDLESS_LOOP, "a hook did not return within %s",
             sf_rough_duration(STUCK_CPU_NS).text);
    } else if (WIFSIGNALED(status)) {
        note(self, SF_FAULT_CRASH, "%s; `sofrito run` under gdb shows where%s",
             strsignal(WTERMSIG(status)), likely_cause(WTERMSIG(status)));
    } else if (!shared->ended) {
        note(self, SF_FAULT_CRASH, "the policy ended the process");
    } else if (shared->error.kind == SF_ERROR_INPUT) {
        *error = shared->error;
        return self->request->workload
                   ? false
                   : sf_bad_input(error,
                                  "%s; to check it on a workload of your own, add --workload",
                                  error->message);
    } else if (shared->error.kind != SF_ERROR_NONE) {
        note(self, fault_of(&shared->error), "%s", shared->error.message);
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
    const sf_policy_trial *trials = self->shared->trials;
    bool finished;
    self->report->runs++;
    const char *clock = sf_policy_clock(self->spec);
    if (clock)
        note(self, SF_FAULT_NON_DETERMINISM,
             "it calls %s(); take the time from the host's now_ns, and a seed from an option",
             clock);
    if (!play_in_child(self, false, &finished, error)) return false;
    if (!finished) return true;
    count_trial(self, &trials[1]);
    uint64_t hash = trials[0].rows_hash;
    if (trials[1].rows_hash != hash)
        note(self, SF_FAULT_NON_DETERMINISM,
             "a second run in one process differed; look for a global, rand() or an address");

    if (!play_in_child(self, true, &finished, error)) return false;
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
              sf_workload_load(path, &overrides, &self->workload, NULL, error);
    sf_settings_free(&overrides);
    if (!ok) return false;
    ok = check_workload(self, error);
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
    self.shared =
        mmap(NULL, sizeof *self.shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    bool ok = self.shared == MAP_FAILED ? sf_no_memory(error)
              : request->workload       ? check_all(&self, &request->workload, 1, error)
                                        : check_shipped(&self, error);
    report->ns_per_decision =
        report->decisions ? (double)self.deciding_ns / (double)report->decisions : NAN;
    if (self.shared != MAP_FAILED) munmap(self.shared, sizeof *self.shared);
    sf_spec_close(self.spec);
    return ok;
}
