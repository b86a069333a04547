// Shapes and names are stored in the file's order, but each later pass takes them in order of time.
// With more of them than memory holds, that would fetch each from a scratch file.
#ifndef SF_TRACES_TIMELINE_REGROUP_H
#define SF_TRACES_TIMELINE_REGROUP_H

#include "traces/timeline/timeline.h"

// If they are that scattered, stores them again in the order of the stages, with new ids.
bool sf_regroup_shapes(sf_timeline *timeline, sf_error *error);

#endif
