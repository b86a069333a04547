// Writes one run into a run database, which it creates if need be. The run is partial from its
// opening until its last transaction, so no failure can pass it off as whole or harm another.
#ifndef SF_DATABASE_RUN_LOG_H
#define SF_DATABASE_RUN_LOG_H

#include "database/header.h"

// How many events wait in memory while another process has the file locked. Then the log waits too.
enum { SF_LOG_BACKLOG_EVENTS = 1 << 20 };

typedef struct sf_run_log sf_run_log;

// With `threaded`, events pass through a fixed ring to a writer thread: the sink then makes no
// system call, and waits if the ring is full.
sf_run_log *sf_run_log_open(const char *path, const sf_run_header *header, bool threaded,
                            sf_error *error);

int64_t sf_run_log_id(const sf_run_log *log);

sf_event_sink sf_run_log_sink(sf_run_log *log);

// How long the sink has waited for room in the ring.
int64_t sf_run_log_stalled_ns(const sf_run_log *log);

// The part of that before the last job's row. What a backend logs afterwards delays no job.
int64_t sf_run_log_delay_ns(const sf_run_log *log);

// Stores a warning with the run. Not for use while jobs run.
void sf_run_log_warn(sf_run_log *log, const char *message);

// Stores something that was found out about the run, under `key`. Not for use while jobs run.
void sf_run_log_note(sf_run_log *log, const char *key, const char *value);

// Has the log replace the models' times alone as it closes. `alone_ns` stays valid until then.
void sf_run_log_revise_alone(sf_run_log *log, const int64_t *alone_ns, int32_t model_count);

// Writes what is left and frees the log. The run is marked finished if `failure` is NULL; else it
// stays partial, with that reason.
bool sf_run_log_close(sf_run_log *log, const char *failure, sf_error *error);

#endif
