// Which of a timeline's stages the keys choose as the job.
#ifndef SF_TRACES_TIMELINE_CHOICE_H
#define SF_TRACES_TIMELINE_CHOICE_H

#include "traces/keys.h"
#include "traces/timeline/iterations.h"

typedef struct sf_choice {
    sf_split split;
    uint32_t iteration; // the one taken; 0 takes every stage that is not left out
    bool is_typical;    // the keys did not give its number
    const char *marker; // its range's name, or NULL
    sf_repeat repeat;   // if no range marks the iterations

    int64_t process, gpu;
    size_t elsewhere;  // stages left out for being another GPU's or process's, by default
    size_t migrations; // left out, since they lie within kernels

    size_t stages, kernels, without_grid;
    int64_t duration_ns; // summed
} sf_choice;

// Fails unless it finds a kernel, and says then what the trace has. Free the choice in any case.
bool sf_choose(const sf_timeline *timeline, const sf_keys *keys, sf_choice *choice,
               sf_error *error);

static inline bool sf_choice_takes(const sf_choice *choice, size_t activity) {
    uint32_t part = *sf_part_at(&choice->split, activity);
    return choice->iteration ? part == choice->iteration : part != 0;
}

// Such as: iteration 3 of 6 (ProfilerStep#7), a typical one
void sf_choice_describe(const sf_choice *choice, char *text, size_t size);

// Warns if the job may be shorter than it was.
void sf_choice_warn(const sf_choice *choice, const sf_warnings *warnings);

void sf_choice_free(sf_choice *choice);

#endif
