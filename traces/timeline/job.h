// Chooses one job's stages out of a timeline.
#ifndef SF_TRACES_TIMELINE_JOB_H
#define SF_TRACES_TIMELINE_JOB_H

#include "traces/keys.h"
#include "traces/profile.h"
#include "traces/timeline/timeline.h"

// As in sf_profile.
typedef struct sf_job_origin {
    const char *recorded_on;
    int64_t assumed_grids;
} sf_job_origin;

// Takes a job stage by stage, so that a long one need not be held in memory.
typedef struct sf_job_sink {
    bool (*begin)(void *context, sf_job_origin origin, sf_error *error); // called first
    bool (*put)(void *context, const sf_stage *stage, sf_error *error);
    void *context;
    sf_whole_traces *wholes; // if not NULL, a trace taken whole is counted here, with no warning
} sf_job_sink;

// Hands over at least one stage, in order of start. Warns once of each choice that the keys left
// open, and of each thing assumed or dropped.
bool sf_timeline_job(const sf_timeline *timeline, const sf_keys *keys, const sf_job_sink *sink,
                     const sf_warnings *warnings, sf_error *error);

#endif
