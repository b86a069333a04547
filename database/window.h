// Conditions for a query on job_rows, joined to finer rows `r`, with a window from ?2 until ?3.
#ifndef SF_DATABASE_WINDOW_H
#define SF_DATABASE_WINDOW_H

// Spares looking at the rows of most jobs. A batch's rows are stored under its first job, and go on
// if that job is dropped.
#define SF_BATCH_IN_WINDOW \
    " AND arrival_ns < ?3 AND (arrival_ns + latency_ns >= ?2 OR outcome != 0 AND batch_jobs > 1)"

#define SF_ROW_IN_WINDOW(start) " AND " start " < ?3 AND " start " + r.duration_ns >= ?2"

#endif
