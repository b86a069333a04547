// A partition: some of a GPU's SMs. A run's partitions are disjoint, and are numbered from 1.
#ifndef SF_DEVICES_PARTITION_H
#define SF_DEVICES_PARTITION_H

#include <stdint.h>

enum {
    SF_NO_PARTITION = 0,  // work may run on any SM, those of the partitions included
    SF_ANY_PARTITION = -1 // the policy chooses one for each slice
};

typedef struct sf_partition {
    char *name;
    int32_t first_sm, sms;
} sf_partition;

#endif
