#include "testbed/sweep/worker.h"

#include "base/array.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void follow_parent(pid_t parent) {
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(EXIT_FAILURE);
}

static bool cannot_start(sf_error *error) {
    return sf_fail(error, "cannot start a worker: %s; try fewer --workers", strerror(errno));
}

static bool fork_worker(sf_worker *worker, void (*serve)(sf_worker *, void *), void *context,
                        sf_error *error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return cannot_start(error);
    pid_t parent = getpid();
    fflush(NULL); // or the child would write buffered output a second time
    pid_t pid = fork();
    if (pid < 0) cannot_start(error);
    worker->channel = ends[pid == 0];
    close(ends[pid != 0]);
    if (pid == 0) {
        follow_parent(parent);
        serve(worker, context);
        fflush(NULL);
        _exit(EXIT_SUCCESS);
    }
    if (pid < 0)
        close(worker->channel);
    else
        worker->pid = pid;
    return pid > 0;
}

bool sf_worker_start(sf_worker *worker, void (*serve)(sf_worker *self, void *context),
                     void *context, sf_error *error) {
    worker->control = mmap(NULL, sizeof *worker->control, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (worker->control == MAP_FAILED) return cannot_start(error);
    if (fork_worker(worker, serve, context, error)) return true;
    munmap(worker->control, sizeof *worker->control);
    return false;
}

bool sf_worker_send(const sf_worker *worker, const void *message, size_t bytes) {
    return TEMP_FAILURE_RETRY(send(worker->channel, message, bytes, MSG_NOSIGNAL)) ==
           (ssize_t)bytes;
}

bool sf_worker_receive(const sf_worker *worker, void *message, size_t bytes) {
    return TEMP_FAILURE_RETRY(recv(worker->channel, message, bytes, 0)) == (ssize_t)bytes;
}

bool sf_worker_is_ready(const sf_worker *worker, int milliseconds) {
    return poll(&(struct pollfd){worker->channel, POLLIN}, 1, milliseconds) > 0;
}

// 0 if the process is gone.
static int64_t used_cpu_ns(pid_t process) {
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &used) != 0) return 0;
    return used.tv_sec * SF_SECOND + used.tv_nsec;
}

int64_t sf_worker_stuck_ns(sf_worker *worker) {
    int64_t cpu_ns = used_cpu_ns(worker->pid), pulse = worker->control->pulse;
    if (pulse == 0 || pulse != worker->pulse) worker->pulse_cpu_ns = cpu_ns;
    worker->pulse = pulse;
    return cpu_ns - worker->pulse_cpu_ns;
}

// A new process often starts on a busy core, and Linux takes milliseconds to move it.
void sf_worker_pin(const sf_worker *worker, int32_t index, int32_t count) {
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0 || CPU_COUNT(&cores) != count) return;
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &cores) && index-- != 0) CPU_CLR(core, &cores);
    sched_setaffinity(worker->pid, sizeof cores, &cores);
}

void sf_worker_kill(const sf_worker *worker) {
    if (worker->pid) kill(worker->pid, SIGKILL);
}

int sf_worker_end(sf_worker *worker, sf_error *how) {
    if (!worker->pid) return 0;
    // Later workers hold copies of this end, so closing it alone would not be noticed.
    shutdown(worker->channel, SHUT_RDWR);
    close(worker->channel);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(worker->pid, &status, 0));
    munmap(worker->control, sizeof *worker->control);
    *worker = (sf_worker){0};
    if (how && WIFSIGNALED(status))
        sf_fail(how, "was killed by signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
    else if (how)
        sf_fail(how, "exited with status %d", WEXITSTATUS(status));
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

// A container's CPU limit leaves the affinity at all of the host's cores.
static int64_t quota_cores(void) {
    char line[64] = "", *end;
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (!file) return INT32_MAX;
    bool has_line = fgets(line, sizeof line, file);
    fclose(file);
    int64_t quota = strtoll(line, &end, 10), period = strtoll(end, NULL, 10);
    return has_line && quota > 0 && period > 0 ? sf_divide_up(quota, period) : INT32_MAX;
}

int32_t sf_usable_cores(void) {
    cpu_set_t allowed;
    int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : sysconf(_SC_NPROCESSORS_ONLN);
    return (int32_t)sf_clamp(cores, 1, quota_cores());
}
