#include "sim/coast.h"

// From the slice's beginning to a point in its program. The end is exact, however it is stretched.
static int64_t elapsed_ns(const sf_sim_slice *slice, int64_t offset_ns) {
    const sf_sim_launch *launch = &slice->launch;
    int64_t alone_ns = offset_ns - launch->stages->offset_ns;
    if (launch->duration_ns == 0) return alone_ns;
    return sf_min(sf_stretch(alone_ns, slice->stretch), launch->duration_ns);
}

int64_t sf_coast_begin_ns(const sf_coast *coast, const sf_sim_stage *stage) {
    const sf_sim_slice *slice = coast->slice;
    return coast->begin_ns + elapsed_ns(slice, stage->offset_ns) -
           elapsed_ns(slice, slice->stage->offset_ns);
}

int64_t sf_coast_end_ns(const sf_coast *coast, const sf_sim_stage *stage) {
    const sf_sim_slice *slice = coast->slice;
    int64_t end_ns = slice->launch.duration_ns > 0 && stage == sf_last_stage(slice)
                         ? slice->launch.duration_ns
                         : elapsed_ns(slice, stage->offset_ns + stage->alone_ns);
    return coast->begin_ns + end_ns - elapsed_ns(slice, slice->stage->offset_ns);
}

const sf_sim_stage *sf_coast_reached(const sf_coast *coast, int64_t now_ns) {
    const sf_sim_stage *first = coast->slice->stage, *last = sf_last_stage(coast->slice);
    while (first < last) {
        const sf_sim_stage *middle = first + (last - first) / 2;
        if (sf_coast_end_ns(coast, middle) > now_ns)
            last = middle;
        else
            first = middle + 1;
    }
    return first;
}
