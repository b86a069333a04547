// Hands jobs to `sofrito serve` through shared memory. Link with libsofrito-client.
// A client is used by one thread at a time; a process may have several. It stays with the process
// that opened it: a forked child gets SF_CLIENT_GONE from it, and may close it.
#ifndef SOFRITO_CLIENT_H
#define SOFRITO_CLIENT_H

#include <sofrito/error.h>
#include <sofrito/tensor.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// As a timeout. A timeout of 0 or less polls.
#define SF_CLIENT_FOREVER INT64_MAX

typedef struct sf_client sf_client;

typedef enum sf_client_status {
    SF_CLIENT_OK,
    SF_CLIENT_PENDING,   // the timeout passed first
    SF_CLIENT_FULL,      // the client's own queue is full: release a job
    SF_CLIENT_REJECTED,  // the server's queue was full, so the job did not run
    SF_CLIENT_DROPPED,   // by the policy
    SF_CLIENT_GONE,      // the server has stopped, failed or died: see sf_client_failure
    SF_CLIENT_MISUSE,    // a bad argument, or the job is in no state for this call
    SF_CLIENT_CANCELLED, // by sf_client_cancel, so the job did not run
    SF_CLIENT_TOO_LARGE, // a size that it chose is above every profile's, so the job did not run
} sf_client_status;

// The library owns the next three structs, and later versions may add members at their ends.

typedef struct sf_server_info {
    const char *backend, *execution, *device, *policy; // as in the server's run
    int32_t model_count;
    int32_t queue_size; // the jobs that this client may hold
} sf_server_info;

typedef struct sf_served_model {
    const char *name;
    int64_t alone_ns; // one job's estimated time with the GPU to itself
    int32_t input_count, output_count;
    const size_t *input_bytes, *output_bytes;
    int32_t term_count;                // of its `steps`; 0 if each job is one step
    const char *const *term_names;     // such as prefill and decode
    const sf_tensor *inputs, *outputs; // NULL if the server is of the first release
} sf_served_model;

// A place in the client's queue, with its buffers. Between a job's submission and its outcome, the
// buffers are the server's.
typedef struct sf_client_job {
    void *user; // the caller's own, and the only member that it may change
    int32_t model;
    void *const *inputs;
    const void *const *outputs;
    // Of its last submission, once a wait has given the outcome:
    sf_client_status outcome; // MISUSE if there was none
    int64_t number;           // in the server's run
    int64_t latency_ns;       // from its submission until the server saw it end
    int64_t first_step_ns;    // likewise, until its first step ended; or -1
} sf_client_job;

// `server` is NAME, or USER/NAME for a server that neither this user nor root runs.
// `queue_size` is the most jobs to hold at once, or 0 for 16; the server may grant fewer.
// Returns NULL and fills `error` if it cannot connect.
sf_client *sf_client_open(const char *server, int32_t queue_size, sf_error *error);

const sf_server_info *sf_client_server(const sf_client *client);

// NULL unless 0 <= index < model_count.
const sf_served_model *sf_client_model(const sf_client *client, int32_t index);

// The model's index, or -1.
int32_t sf_client_find_model(const sf_client *client, const char *name);

// Takes a free place for a job of the model. Its buffers hold what this client last left there.
sf_client_status sf_client_acquire(sf_client *client, int32_t model, sf_client_job **job);

// Sets the size and the count, up to a million, for one term of the model's `steps`. With -1, as
// at first, they are those of a typical job. A job of no steps at all is refused at its submission.
sf_client_status sf_client_choose(sf_client *client, sf_client_job *job, int32_t term, int32_t size,
                                  int32_t count);

// Never waits. Once a wait has given its outcome, a job may be submitted again.
sf_client_status sf_client_submit(sf_client *client, sf_client_job *job);

// Asks the server not to start a submitted job, and never waits. Wait for the outcome as usual: it
// is CANCELLED unless the job had started. MISUSE also means a server of the first release.
sf_client_status sf_client_cancel(sf_client *client, sf_client_job *job);

// Gives a submitted job's outcome, once: OK, REJECTED, DROPPED, CANCELLED, TOO_LARGE or GONE. Or
// PENDING.
// It sleeps until the job is about to end, and spins for the rest. Signals do not end the wait.
sf_client_status sf_client_wait(sf_client *client, sf_client_job *job, int64_t timeout_ns);

// The same, for the first of the submitted jobs to end. `*job` is NULL if it gives PENDING, or
// MISUSE because none is submitted.
sf_client_status sf_client_wait_any(sf_client *client, sf_client_job **job, int64_t timeout_ns);

// Frees the place of a job that is not awaiting its outcome.
sf_client_status sf_client_release(sf_client *client, sf_client_job *job);

// Why the server takes no more jobs from this client; NULL while it does.
const char *sf_client_failure(const sf_client *client);

// A few words on a status.
const char *sf_client_status_text(sf_client_status status);

// Ends the connection, and the server drops what is left of its jobs. The buffers stay mapped.
// Any thread may call it, which ends another's wait within 0.1 s.
void sf_client_disconnect(sf_client *client);

// Disconnects, and frees the client with its jobs and buffers. Takes NULL.
void sf_client_close(sf_client *client);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
