// Writes made-up runs into run databases.
#ifndef SF_TESTS_SUPPORT_STORED_RUNS_H
#define SF_TESTS_SUPPORT_STORED_RUNS_H

#include "database/run_log.h"

// A simulated run of the models "short" and "long", which take 1 µs and 4 µs alone.
sf_run_header plain_header(void);

// A job of one step that starts on arrival and is done.
sf_job_row done_job(int64_t job, int32_t model, int64_t arrival_ns, int64_t latency_ns);

sf_run_log *open_log(const char *path, const sf_run_header *header, bool threaded);

void put_event(sf_run_log *log, sf_event event);

// Stores a finished run, and returns its id.
int64_t store_run(const char *path, const sf_run_header *header, const sf_job_row *jobs,
                  size_t count);

// The rows of a query, as "a|b;c|d", read by SQLite alone. Valid until the next call.
const char *query_text(const char *path, const char *sql);

#endif
