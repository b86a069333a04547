// What a client costs, on an idle machine with at least two cores: bench/serving [sim|gpu]
//
// Targets: a client adds under 5 µs at the median to the same job in-process, and at most a third
// of a Unix socket's round trip; one that waits for 5 ms jobs uses under 10% of a core; and a
// hundred clients killed at random leave nothing in the server. For a small tensor, HTTP
// adds at most 150 µs at the median to that client, in either encoding.
//
// The in-process job is the cheapest that there can be: its caller is the dispatcher's own thread,
// and it is not logged.
#include "analysis/statistics.h"
#include "serve/server.h"
#include "testbed/run/run.h"
#include "testbed/run/runtime.h"

#include <arpa/inet.h>
#include <glob.h>
#include <signal.h>
#include <sofrito/client.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { TINY, LONG, SMALL };
enum { SAMPLES = 20000, LONG_JOBS = 200, KILLS = 100 };

static const char workload[] =
    "[model tiny]\nblock_time = 10us\n"
    "[model long]\nkernels = 10\nblock_time = 500us\ninput = 250000\n"
    "[model small]\nblock_time = 10us\ninput = x: 1x16\noutput = y: 1x10\n";

static char folder[] = "/tmp/sofrito-bench-XXXXXX", workload_path[64], database[64], name[32];
static sf_run_request request = {workload_path, "srpt", .scope = {SF_LOG_SLICES, 0, SF_NEVER},
                                 .outside_jobs = true};
static double samples[SAMPLES];
static sf_error error = {.message = "a system call failed"};
static atomic_bool stop;
static _Atomic long *http_port; // shared with the server

static void check(bool ok) {
    if (ok) return;
    fprintf(stderr, "%s\n", error.message);
    exit(2);
}

static pid_t fork_child(void) {
    fflush(stdout);
    pid_t child = fork();
    check(child >= 0);
    if (child == 0) prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

static double median_us(size_t count) {
    return sf_quantile(samples, count, 0.5) / 1e3;
}

static void run_own_job(sf_dispatcher *dispatcher, bool live, int64_t origin_ns) {
    check(sf_dispatcher_wait(dispatcher, live ? 0 : sf_clock_ns() - origin_ns, &error));
    sf_arrival arrival = {sf_dispatcher_now_ns(dispatcher), TINY, .source_row = SF_ABSENT};
    check(sf_dispatcher_submit(dispatcher, &arrival, NULL, NULL, &error));
    for (bool acted; sf_dispatcher_open_jobs(dispatcher) > 0;)
        check(sf_dispatcher_decide(dispatcher, &acted, &error) &&
              sf_dispatcher_wait(dispatcher, acted ? 0 : SF_NEVER, &error));
    while (!live && sf_clock_ns() - origin_ns < sf_dispatcher_now_ns(dispatcher)) continue;
}

static double time_own_jobs(void) {
    sf_inputs inputs = sf_setup_inputs(&request);
    sf_setup setup;
    check(sf_setup_load(&request, &inputs, &setup, NULL, &error));
    sf_runtime *runtime = sf_runtime_open(&setup, NULL, &error);
    check(runtime);
    sf_backend *backend = sf_runtime_backend(runtime);
    sf_dispatcher_config config = {setup.workload.models, setup.workload.model_count, &setup.device,
                                   setup.spec, backend};
    sf_dispatcher *dispatcher = sf_dispatcher_open(&config, &error);
    check(dispatcher && sf_dispatcher_start(dispatcher, (sf_event_sink){sf_discard_event},
                                            (sf_finish_hook){0}, &error));
    int64_t origin_ns = sf_clock_ns();
    for (int i = 0; i < SAMPLES; i++) {
        int64_t start_ns = sf_clock_ns();
        run_own_job(dispatcher, backend->live, origin_ns);
        samples[i] = (double)(sf_clock_ns() - start_ns);
    }
    return median_us(SAMPLES);
}

static void *shared_with_children(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    check(memory != MAP_FAILED);
    return memory;
}

// In a child, since a process that has used CUDA cannot fork a server.
static double in_process_us(void) {
    double *result = shared_with_children(sizeof *result);
    pid_t child = fork_child();
    if (child == 0) {
        *result = time_own_jobs();
        _exit(0);
    }
    check(waitpid(child, NULL, 0) == child && *result > 0);
    return *result;
}

static double socket_round_trip_us(void) {
    int ends[2];
    char byte = 0;
    check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    pid_t child = fork_child();
    for (int i = 0; child == 0 && i < SAMPLES; i++)
        check(read(ends[1], &byte, 1) == 1 && write(ends[1], &byte, 1) == 1);
    if (child == 0) _exit(0);
    for (int i = 0; i < SAMPLES; i++) {
        int64_t start_ns = sf_clock_ns();
        check(write(ends[0], &byte, 1) == 1 && read(ends[0], &byte, 1) == 1);
        samples[i] = (double)(sf_clock_ns() - start_ns);
    }
    waitpid(child, NULL, 0);
    return median_us(SAMPLES);
}

static void ask_to_stop(int number) {
    stop = number;
}

static pid_t start_server(void) {
    http_port = shared_with_children(sizeof *http_port);
    pid_t child = fork_child();
    if (child != 0) return child;
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = ask_to_stop}, NULL);
    sf_server_config config = sf_server_defaults();
    config.request = &request;
    config.name = name;
    config.database = database;
    config.http.address = "0";
    sf_server *server = sf_server_open(&config, NULL, &error);
    check(server);
    *http_port = strtol(strrchr(sf_server_url(server), ':') + 1, NULL, 10);
    check(sf_server_serve(server, &stop, &error));
    _exit(0);
}

static sf_client *connect_when_ready(void) {
    sf_client *client;
    for (int tries = 0; !(client = sf_client_open(name, 0, &error)); usleep(10000))
        check(++tries < 500);
    return client;
}

// Fills `samples` with each job's latency, or with what is left of it after the server's share.
static void time_client_jobs(sf_client *client, int32_t model, int count, bool less_server) {
    sf_client_job *job;
    check(sf_client_acquire(client, model, &job) == SF_CLIENT_OK);
    for (int i = 0; i < count; i++) {
        int64_t start_ns = sf_clock_ns();
        check(sf_client_submit(client, job) == SF_CLIENT_OK &&
              sf_client_wait(client, job, SF_CLIENT_FOREVER) == SF_CLIENT_OK);
        samples[i] = (double)(sf_clock_ns() - start_ns - (less_server ? job->latency_ns : 0));
    }
    sf_client_release(client, job);
}

static size_t write_request(char *request_text, bool binary) {
    const float inputs[16] = {0};
    const char *json =
        binary
            ? "{\"inputs\":[{\"name\":\"x\",\"datatype\":\"FP32\",\"shape\":[1,16],\"parameters\":"
              "{\"binary_data_size\":64}}],\"parameters\":{\"binary_data_output\":true}}"
            : "{\"inputs\":[{\"name\":\"x\",\"datatype\":\"FP32\",\"shape\":[1,16],\"data\":[0."
              "4967,"
              "-0.1383,0.6477,1.523,-0.2342,-0.2341,1.579,0.7674,-0.4695,0.5426,-0.4634,-0.4657,"
              "0.242,-1.913,-1.725,-0.5623]}]}";
    size_t tail = binary ? sizeof inputs : 0;
    int length = sprintf(request_text,
                         "POST /v2/models/small/infer HTTP/1.1\r\nHost: bench\r\nContent-Length: "
                         "%zu\r\nInference-Header-Content-Length: %zu\r\n\r\n%s",
                         strlen(json) + tail, strlen(json), json);
    memcpy(request_text + length, inputs, tail);
    return (size_t)length + tail;
}

static void read_response(int connection) {
    char text[1024];
    for (size_t length = 0, wanted = SIZE_MAX; length < wanted;) {
        ssize_t got = read(connection, text + length, sizeof text - 1 - length);
        check(got > 0);
        text[length += (size_t)got] = '\0';
        const char *body = strstr(text, "\r\n\r\n"), *size = strstr(text, "\nContent-Length:");
        if (body && size) wanted = (size_t)(body + 4 - text) + strtoul(strchr(size, ' '), NULL, 10);
    }
    check(strstr(text, "HTTP/1.1 200") == text);
}

// On one connection, as a client that sleeps in `read`.
static double http_us(bool binary) {
    char text[1024];
    size_t length = write_request(text, binary);
    struct sockaddr_in server = {AF_INET, htons((uint16_t)*http_port), {htonl(INADDR_LOOPBACK)}};
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    check(connection >= 0 && connect(connection, (struct sockaddr *)&server, sizeof server) == 0);
    for (int i = 0; i < SAMPLES; i++) {
        int64_t start_ns = sf_clock_ns();
        check(write(connection, text, length) == (ssize_t)length);
        read_response(connection);
        samples[i] = (double)(sf_clock_ns() - start_ns);
    }
    close(connection);
    return median_us(SAMPLES);
}

static double share_of_core(sf_client *client) {
    int64_t start_ns = sf_clock_ns();
    clock_t start = clock();
    time_client_jobs(client, LONG, LONG_JOBS, true);
    return (double)(clock() - start) / CLOCKS_PER_SEC * 1e9 / (double)(sf_clock_ns() - start_ns);
}

// Its open files, and its mappings of clients' memory.
static long count_holdings(pid_t server) {
    char text[512];
    snprintf(text, sizeof text, "/proc/%d/fd/*", server);
    glob_t files;
    check(glob(text, 0, NULL, &files) == 0);
    long count = (long)files.gl_pathc;
    globfree(&files);
    snprintf(text, sizeof text, "/proc/%d/maps", server);
    FILE *maps = fopen(text, "r");
    check(maps);
    while (fgets(text, sizeof text, maps)) count += strstr(text, "memfd:sofrito") != NULL;
    fclose(maps);
    return count;
}

static _Noreturn void keep_queue_full(void) {
    sf_client *client = connect_when_ready();
    sf_client_job *job;
    for (int i = 0; sf_client_acquire(client, i % 2, &job) == SF_CLIENT_OK; i++)
        sf_client_submit(client, job);
    while (sf_client_wait_any(client, &job, SF_CLIENT_FOREVER) == SF_CLIENT_OK)
        sf_client_submit(client, job);
    _exit(0);
}

static long leak_after_kills(pid_t server) {
    long before = count_holdings(server);
    unsigned seed = 1;
    for (int i = 0; i < KILLS; i++) {
        pid_t child = fork_child();
        if (child == 0) keep_queue_full();
        usleep((useconds_t)rand_r(&seed) % 8000);
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    usleep(300000);
    return count_holdings(server) - before;
}

static void write_workload(void) {
    check(mkdtemp(folder));
    snprintf(workload_path, sizeof workload_path, "%s/bench.ini", folder);
    snprintf(database, sizeof database, "%s/bench.db", folder);
    snprintf(name, sizeof name, "bench-%d", getpid());
    FILE *file = fopen(workload_path, "w");
    check(file && fputs(workload, file) >= 0 && fclose(file) == 0);
}

static bool show(const char *what, double value, const char *target, bool met) {
    printf("%-46s %8.2f  %s%s\n", what, value, target, met ? "" : ": MISSED");
    return met;
}

int main(int argc, char **argv) {
    request.backend = argc > 1 && strcmp(argv[1], "gpu") == 0 ? SF_BACKEND_GPU : SF_BACKEND_SIM;
    write_workload();
    double socket_us = socket_round_trip_us(), own_us = in_process_us();
    pid_t server = start_server();
    sf_client *client = connect_when_ready();
    time_client_jobs(client, TINY, SAMPLES, false);
    double client_us = median_us(SAMPLES), added_us = client_us - own_us;
    double share = share_of_core(client), after_sleep_us = median_us(LONG_JOBS);
    time_client_jobs(client, SMALL, SAMPLES, false);
    double small_us = median_us(SAMPLES);
    double binary_us = http_us(true) - small_us, json_us = http_us(false) - small_us;
    usleep(100000); // for the server to close those connections
    long leaked = leak_after_kills(server);
    sf_client_close(client);
    kill(server, SIGTERM);
    waitpid(server, NULL, 0);
    check(unlink(workload_path) == 0 && unlink(database) == 0 && rmdir(folder) == 0);

    show("a 10 us job in-process, us", own_us, "", true);
    show("the same through a client, us", client_us, "", true);
    show("a Unix socket's round trip, us", socket_us, "", true);
    bool met = show("added by the client, us", added_us, "under 5", added_us < 5);
    met &= show("  as a share of the round trip", added_us / socket_us, "at most 1/3",
                3 * added_us <= socket_us);
    met &= show("waiting for 5 ms jobs, % of a core", 100 * share, "under 10", share < 0.1);
    show("  beyond the server's own latency, us", after_sleep_us, "", true);
    met &=
        show("added to the client by HTTP, binary, us", binary_us, "at most 150", binary_us <= 150);
    met &= show("  in JSON, us", json_us, "at most 150", json_us <= 150);
    met &= show("files and mappings left by 100 killed clients", (double)leaked, "0", leaked == 0);
    return !met;
}
