// Logs ten million jobs, then times the commands that read them, against SQLite's own speed.
// Targets: a million jobs logged in two seconds; reports and plots in seconds, in under 500 MB.
// Usage: database [SOFRITO], where the default is build/sofrito.
#include "base/array.h"
#include "database/run_log.h"
#include "database/sql.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { JOBS = 10000000, MODELS = 8, MOST_MB = 500, MOST_SCANS = 20 };

static double cpu_seconds(void) {
    return (double)clock() / CLOCKS_PER_SEC;
}

// Jobs end a little out of order, with latencies from 0.4 to 9 ms.
static sf_event job_event(int64_t index) {
    int64_t job = index ^ 5, arrival_ns = job * 325000;
    uint64_t noise = (uint64_t)job * UINT64_C(0x9e3779b97f4a7c15);
    int64_t finish_ns = arrival_ns + 400000 + (int64_t)((noise >> 52) * (noise >> 20 & 2047));
    return (sf_event){SF_EVENT_JOB, .job = {job, (int32_t)(noise >> 40 & 7), SF_OUTCOME_DONE, 1,
                                            arrival_ns, arrival_ns + 9000, finish_ns, finish_ns,
                                            SF_ABSENT, SF_ABSENT, .batch = job, 1, 1, 31000000}};
}

static bool write_jobs(const char *path, sf_error *error) {
    static const char *const names[MODELS] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    sf_run_model models[MODELS];
    for (int i = 0; i < MODELS; i++) models[i] = (sf_run_model){names[i], 400000};
    sf_run_header header = {
        "1", "sim", "sim", "h200", .policy = "srpt", .models = models, .model_count = MODELS};
    sf_run_log *log = sf_run_log_open(path, &header, false, error);
    if (!log) return false;
    sf_event_sink sink = sf_run_log_sink(log);
    for (int64_t i = 0; i < JOBS; i++) {
        sf_event event = job_event(i);
        if (!sink.put(sink.context, &event, error)) break;
    }
    return sf_run_log_close(log, NULL, error);
}

// The baseline: SQLite reads every row, and hands none over.
static bool scan(const char *path, sf_error *error) {
    sf_database *database = sf_database_open(path, SF_DATABASE_READ, error);
    bool ok = database && sf_sql_run(database, "SELECT avg(latency_ns) FROM job_rows", NULL, error);
    sf_database_close(database);
    return ok;
}

static bool time_command(const char *const *command, const char *label, double scan_s) {
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        int nowhere = open("/dev/null", O_WRONLY);
        if (nowhere >= 0 && dup2(nowhere, STDOUT_FILENO) >= 0 && dup2(nowhere, STDERR_FILENO) >= 0)
            execv(command[0], (char *const *)command);
        _exit(1);
    }
    int status = 1;
    struct rusage used = {0};
    if (child > 0) wait4(child, &status, 0, &used);
    double seconds = (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
                     (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
    double mb = (double)used.ru_maxrss * 1024 / 1e6;
    printf("%-24s %5.1f s CPU %5.1f scans %4.0f MB%s\n", label, seconds, seconds / scan_s, mb,
           status ? " FAILED" : "");
    return status == 0 && mb < MOST_MB && seconds < MOST_SCANS * scan_s;
}

static bool time_commands(const char *sofrito, const char *path, const char *image, double scan_s) {
    static const char *const kinds[] = {"latency-throughput", "cdf", "queue"};
    bool met = time_command((const char *[]){sofrito, "report", path, NULL}, "report", scan_s);
    for (size_t i = 0; i < SF_COUNT(kinds); i++)
        met &= time_command((const char *[]){sofrito, "plot", kinds[i], path, "-o", image, NULL},
                            kinds[i], scan_s);
    met &= time_command((const char *[]){sofrito, "report", path, "--html", image, NULL},
                        "report --html", scan_s);
    printf("each within %d scans and %d MB: %s\n", MOST_SCANS, MOST_MB, met ? "met" : "MISSED");
    return met;
}

static bool measure(const char *sofrito, const char *path, const char *image, sf_error *error) {
    double start_s = cpu_seconds();
    struct stat status = {0};
    if (!write_jobs(path, error)) return false;
    double written_s = cpu_seconds();
    if (!scan(path, error)) return false;
    double scan_s = cpu_seconds() - written_s;
    stat(path, &status);
    printf("logging: %.2f s CPU for each million jobs, %.0f bytes a job\none scan: %.2f s CPU\n",
           (written_s - start_s) / JOBS * 1e6, (double)status.st_size / JOBS, scan_s);
    return time_commands(sofrito, path, image, scan_s) || sf_fail(error, "a target was missed");
}

int main(int argc, char **argv) {
    char folder[] = "/tmp/sofrito-bench-XXXXXX", path[64], image[64];
    if (!mkdtemp(folder)) return 1;
    snprintf(path, sizeof path, "%s/jobs.db", folder);
    snprintf(image, sizeof image, "%s/plot.svg", folder);
    sf_error error;
    bool ok = measure(argc > 1 ? argv[1] : "build/sofrito", path, image, &error);
    if (!ok) fprintf(stderr, "%s\n", error.message);
    unlink(path);
    unlink(image);
    rmdir(folder);
    return !ok;
}
