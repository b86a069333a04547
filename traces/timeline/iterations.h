// Finds the repeats of a job in a timeline.
#ifndef SF_TRACES_TIMELINE_ITERATIONS_H
#define SF_TRACES_TIMELINE_ITERATIONS_H

#include "traces/timeline/timeline.h"

#define SF_PROFILER_STEP "ProfilerStep#"

// Some of a timeline's stages, divided into iterations.
typedef struct sf_split {
    const sf_timeline *timeline;
    sf_spool parts;
    uint32_t count;
    sf_spool labels;   // uint32_t: of each iteration's range, if ranges made the split
    size_t unlaunched; // stages that were placed in or out of a range without their launch's time
    sf_spool missing;  // uint32_t: each iteration's launches that have no kernel; else empty
    // Stages that ran between the ranges of two iterations:
    size_t adopted;     // put in one of them
    int64_t between_ns; // left out
} sf_split;

// 0 if the activity is left out, else its iteration, from 1.
static inline uint32_t *sf_part_at(const sf_split *split, size_t activity) {
    return SF_SPOOL_ITEM(&split->parts, uint32_t, activity);
}

// How many of an iteration's launches have no kernel in the trace.
static inline uint32_t sf_missing_in(const sf_split *split, uint32_t iteration) {
    return split->missing.bytes ? *SF_SPOOL_ITEM(&split->missing, uint32_t, iteration - 1) : 0;
}

// Each function below divides the stages that are not left out.

// While a split by ranges is made, the part of a stage that lies outside them.
#define SF_BETWEEN UINT32_MAX

// What ranges must show, to be taken for iterations.
typedef struct sf_evidence {
    size_t least_stages; // within them
    bool reach_the_end;  // no short tail of kernels follows them, as a model's head follows layers
    bool are_whole_jobs; // so what comes between every two of them is part of the job too
} sf_evidence;

// Whether ranges of that label, by its id, are wanted.
typedef struct sf_label_test {
    bool (*accepts)(const void *context, const sf_timeline *timeline, uint32_t label);
    const void *context;
} sf_label_test;

// One iteration for each wanted range that launched a stage. Stages outside them are left out.
// Without the evidence, the split stays, with a `count` of 0.
bool sf_split_by_ranges(sf_split *split, sf_label_test wanted, sf_evidence needed, sf_error *error);

// Where most of the ranges have stages between them and the next, as when a step's annotation ends
// before its last layers, puts those in an iteration. It leaves out any other SF_BETWEEN.
void sf_split_adopt(sf_split *split);

// By the ranges that look like iterations: profiler steps, if `by_steps`, or else an annotation
// that repeats and holds nearly every stage. With none, `count` is 0.
bool sf_split_by_markers(sf_split *split, bool by_steps, sf_error *error);

// A run of stages that repeats on the busiest stream.
typedef struct sf_repeat {
    size_t period, count; // 0 if there is none
    bool is_doubtful;     // it may well be the layers of one job
} sf_repeat;

// One iteration for each repeat. A doubtful one is only described, unless `forced`.
bool sf_split_by_repeats(sf_split *split, bool forced, sf_repeat *repeat, sf_error *error);

// The one of median time among those with the commonest number of kernels, but for those that are
// short because the trace lacks some of their kernels.
bool sf_split_typical(const sf_split *split, uint32_t *iteration, sf_error *error);

#endif
