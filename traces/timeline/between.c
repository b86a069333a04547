// The stages that lie between the ranges of iterations.
#include "traces/timeline/iterations.h"

// Counts of stages, but for `gaps`: the stretches of them that lie between two iterations.
typedef struct survey {
    size_t before, after, gaps, longest_gap;
} survey;

static survey take_survey(const sf_split *split) {
    survey found = {0};
    uint32_t latest = 0;
    size_t run = 0;
    for (size_t i = 0; i < split->timeline->activity_count; i++) {
        uint32_t part = *sf_part_at(split, i);
        run += part == SF_BETWEEN;
        if (part == SF_BETWEEN || part <= latest) continue;
        if (latest == 0) found.before = run;
        found.gaps += latest > 0 && run > 0;
        if (latest > 0 && run > found.longest_gap) found.longest_gap = run;
        latest = part;
        run = 0;
    }
    found.after = run;
    return found;
}

void sf_split_adopt(sf_split *split) {
    survey found = take_survey(split);
    size_t gaps = found.gaps + (found.before > 0 || found.after > 0);
    bool is_regular = found.gaps > 0 && 2 * gaps > split->count;
    // Work that also comes before the first range, and not after the last, leads up to each.
    bool leads = found.before > 0 && found.after == 0;
    size_t count = split->timeline->activity_count, run = 0;
    uint32_t owner = 0, end = leads ? 1 : split->count;
    for (size_t passed = 0; passed < count; passed++) {
        size_t i = leads ? count - 1 - passed : passed;
        uint32_t *part = sf_part_at(split, i);
        if (*part != SF_BETWEEN) {
            bool is_next = *part && (!owner || (leads ? *part < owner : *part > owner));
            if (is_next) owner = *part, run = 0;
            continue;
        }
        // At the trace's end, more than any gap holds is not the job's.
        *part = is_regular && ++run <= found.longest_gap ? owner : 0;
        split->adopted += *part != 0;
        if (!*part && owner && owner != end)
            split->between_ns += sf_activity_at(split->timeline, i)->duration_ns;
    }
}
