// Says in a line what some runs were of, and where they ran.
#ifndef SF_ANALYSIS_CAPTION_H
#define SF_ANALYSIS_CAPTION_H

#include "analysis/groups.h"

// "light at 3000 jobs/s, simulated on h200". The caller frees it. NULL if memory runs out.
char *sf_caption(const sf_groups *groups);

#endif
