// The jobs in a window of time, drawn as bars: pale while a job waits, and solid once it has
// started.
#ifndef SF_ANALYSIS_PLOT_JOB_BARS_H
#define SF_ANALYSIS_PLOT_JOB_BARS_H

#include "analysis/plot/kinds.h"

// Start from {.run = ..., .window = ..., .most = ..., .marked = ...}, and free `items`.
typedef struct sf_job_bars {
    const sf_stored_run *run;
    sf_time_range window;
    size_t most;       // past this many, only every `stride`th job is kept
    int64_t marked;    // the slowest job, which is always kept and pointed out; or SF_ABSENT
    int32_t gpu_index; // whose jobs they are
    int64_t stride;
    sf_job_row *items; // in order of arrival
    size_t count, capacity;
} sf_job_bars;

bool sf_job_bars_read(sf_job_bars *bars, sf_database *database, sf_error *error);

// Which jobs share a colour: a model's, or in a run of one model a batch's. Start from
// {.run = ...}. Past SF_COLOURS of them, the last colour stands for all the rest.
typedef struct sf_job_colours {
    const sf_stored_run *run;
    sf_job_row firsts[SF_COLOURS];
    int count;
    bool overflowed;
} sf_job_colours;

int sf_job_colour(sf_job_colours *colours, const sf_job_row *job);

// Fills the band from `low` to `high` with as many lanes as the jobs need, and names their colours
// in the legend.
bool sf_job_bars_draw(const sf_job_bars *bars, sf_job_colours *colours, size_t panel, double low,
                      double high, sf_figure *figure, sf_error *error);

#endif
