#include "cli/console.h"

#include "analysis/report/report.h"
#include "base/array.h"
#include "base/shell.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

static struct {
    sf_play_control control;
    _Atomic int64_t signalled_ns;
    struct sigaction earlier[SF_COUNT(stop_signals)];
    bool has_signals;
    sf_settings warned; // keys only

    // The progress line, guarded by the lock of stderr.
    bool is_terminal, is_shown;
    int64_t begun_ns, drawn_ns;

    pthread_t follower;
    bool following;
    sem_t ended;
    double jobs;
} console;

// `timeout` and Slurm send one signal twice, to the process and to its group.
static void ask_to_stop(int number) {
    int64_t now_ns = sf_clock_ns();
    if (!atomic_exchange(&console.control.stop, true)) {
        console.signalled_ns = now_ns;
    } else if (number != SIGHUP && now_ns - console.signalled_ns >= SF_SECOND) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

sf_play_control *sf_console_begin(void) {
    console.has_signals = true;
    console.control.stop = false;
    console.control.finished_jobs = 0;
    console.is_terminal = isatty(STDERR_FILENO);
    console.begun_ns = console.drawn_ns = sf_clock_ns();
    struct sigaction action = {.sa_handler = ask_to_stop, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < SF_COUNT(stop_signals); i++) {
        sigaction(stop_signals[i], NULL, &console.earlier[i]);
        bool under_nohup = stop_signals[i] == SIGHUP && console.earlier[i].sa_handler == SIG_IGN;
        if (!under_nohup) sigaction(stop_signals[i], &action, NULL);
    }
    return &console.control;
}

static void explain_crash(int number) {
    (void)number;
    static const char message[] =
        "sofrito: the run crashed, probably in the policy, and is kept as "
        "partial; try `sofrito check-policy`\n";
    ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    (void)written;
    _exit(EXIT_FAILURE);
}

void sf_console_explain_crashes(void) {
    // Endless recursion leaves no room on the thread's own stack.
    static char stack[1 << 16];
    stack_t present;
    if (sigaltstack(NULL, &present) == 0 && present.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    struct sigaction action = {.sa_handler = explain_crash, .sa_flags = SA_ONSTACK};
    for (size_t i = 0; i < SF_COUNT(signals); i++) sigaction(signals[i], &action, NULL);
}

static void wipe(void) {
    if (console.is_shown) fputs("\r\033[K", stderr);
    console.is_shown = false;
}

// A terminal's line is redrawn in place. A log gets new lines, ever further apart.
static int64_t pause_between_lines_ns(int64_t spent_ns) {
    return console.is_terminal ? 200 * SF_MS
                               : sf_clamp(spent_ns / 4, 10 * SF_SECOND, 600 * SF_SECOND);
}

// `part` is of the work that this process has to do.
static void draw(int64_t done, int64_t total, const char *unit, double part) {
    int64_t now_ns = sf_clock_ns(), spent_ns = now_ns - console.begun_ns;
    if (now_ns - console.drawn_ns < pause_between_lines_ns(spent_ns)) return;
    flockfile(stderr);
    fprintf(stderr, "%s%" PRId64 " of %" PRId64 " %s", console.is_terminal ? "\r" : "", done, total,
            unit);
    if (console.control.stop)
        fputs(", stopping; Ctrl-C again ends it at once", stderr);
    else if (part > 0 && part < 1 && spent_ns > SF_SECOND) {
        double left_s = fmin(ceil((double)spent_ns * (1 - part) / part / SF_SECOND), 1e9);
        fprintf(stderr, ", about %s left", sf_rough_duration((int64_t)left_s * SF_SECOND).text);
    }
    fputs(console.is_terminal ? "\033[K" : "\n", stderr);
    console.is_shown = console.is_terminal;
    console.drawn_ns = now_ns;
    funlockfile(stderr);
}

static bool has_ended_within_a_moment(void) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    int64_t ns = until.tv_nsec + 200 * SF_MS;
    until = (struct timespec){until.tv_sec + ns / SF_SECOND, ns % SF_SECOND};
    return sem_timedwait(&console.ended, &until) == 0;
}

static void *follow(void *unused) {
    while (!has_ended_within_a_moment()) {
        int64_t done = console.control.finished_jobs, total = sf_max(done, (int64_t)console.jobs);
        draw(done, total, "jobs", (double)done / (double)total);
    }
    return unused;
}

void sf_console_follow(double jobs) {
    console.jobs = fmax(jobs, 1);
    console.following = sem_init(&console.ended, 0, 0) == 0 &&
                        pthread_create(&console.follower, NULL, follow, NULL) == 0;
}

static void print_line(const char *label, const char *message) {
    flockfile(stderr);
    wipe();
    fprintf(stderr, "%s: %s\n", label, message);
    funlockfile(stderr);
}

static void print_warning(void *context, const char *message) {
    (void)context;
    if (sf_settings_get(&console.warned, message)) return;
    sf_error ignored;
    sf_settings_put(&console.warned, message, "", &ignored);
    print_line("warning", message);
}

const sf_warnings sf_console_warnings = {print_warning, NULL};

static void print_failure(void *context, const char *message) {
    (void)context;
    print_line("failed", message);
}

static void draw_tally(void *context, const sf_tally *tally) {
    (void)context;
    int64_t ended = tally->finished + tally->failed, new_runs = tally->asked - tally->reused;
    double done = (double)(ended - tally->reused) + tally->running;
    draw(ended, tally->asked, "runs", done / (double)sf_max(new_runs, 1));
}

static void draw_count(void *context, const sf_tally *tally) {
    (void)context;
    draw(tally->finished + tally->failed, tally->asked, "runs so far", 0);
}

sf_observer sf_console_observer(bool at_once) {
    static const sf_warnings failures = {print_failure, NULL};
    return (sf_observer){&sf_console_warnings, &failures, at_once ? draw_tally : draw_count, NULL,
                         &console.control.stop};
}

void sf_console_end(void) {
    if (console.following) {
        sem_post(&console.ended);
        pthread_join(console.follower, NULL);
        sem_destroy(&console.ended);
    }
    console.following = false;
    wipe();
    sf_settings_free(&console.warned);
    for (size_t i = 0; console.has_signals && i < SF_COUNT(stop_signals); i++)
        sigaction(stop_signals[i], &console.earlier[i], NULL);
    console.has_signals = false;
}

void sf_print_tally(const sf_runner_config *config, sf_tally tally) {
    if (tally.finished == 0) return;
    fflush(stdout);
    fprintf(stderr, "Experiment %s in %s: %" PRId64 " of %" PRId64 " runs finished",
            config->experiment, config->database, tally.finished, tally.asked);
    if (tally.reused) fprintf(stderr, " (%" PRId64 " there already)", tally.reused);
    if (tally.failed) fprintf(stderr, ", %" PRId64 " failed", tally.failed);
    fputs(tally.finished + tally.failed < tally.asked ? "; the same command resumes it.\n" : ".\n",
          stderr);
}

bool sf_print_run(const char *path, int64_t id, bool json, sf_error *error) {
    sf_database *database = sf_database_open(path, SF_DATABASE_READ, error);
    if (!database) return false;
    sf_summary summary;
    bool ok = sf_summarize(database, id, &summary, error) &&
              (json ? sf_report_json_object(stdout, &summary, error)
                    : sf_report_table(stdout, &summary, 1, error));
    sf_summary_free(&summary);
    sf_database_close(database);
    return ok;
}

void sf_print_partial(const char *path, int64_t id) {
    fprintf(stderr, "Run %" PRId64 " is kept as partial.\n", id);
    sf_suggest_next("report", path, "--partial");
}

void sf_suggest_next(const char *command, const char *database, const char *more) {
    fflush(stdout);
    fprintf(stderr, "Next: sofrito %s ", command);
    sf_shell_print(stderr, database);
    fprintf(stderr, "%s%s\n", more[0] ? " " : "", more);
}
