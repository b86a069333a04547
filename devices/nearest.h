// A first description of a GPU of which only the driver's word is known.
#ifndef SF_DEVICES_NEAREST_H
#define SF_DEVICES_NEAREST_H

#include "devices/device.h"

enum { SF_MAX_LIMITS = 16 };

typedef struct sf_limit {
    const char *key; // of sf_device_keys, for a count or a size
    int64_t value;
} sf_limit;

typedef struct sf_limits {
    char gpu[256];
    sf_limit items[SF_MAX_LIMITS]; // up to the first with no key
} sf_limits;

// The shipped device of that name, or else with the most similar limits, changed to have these
// limits as measured. It keeps its `name`. Its other numbers count as assumed, except those that
// are specified for this very GPU.
bool sf_device_nearest(const sf_limits *limits, sf_device *device, sf_error *error);

// The SMs of the shipped device that describes this GPU; 0 if none does.
bool sf_shipped_sms(const char *gpu, int64_t *sms, sf_error *error);

// As sf_device_set, for a count, a size, a duration in nanoseconds, or a flag. A value that is
// refused changes nothing.
bool sf_device_set_number(sf_device *device, const char *key, int64_t value, sf_source source,
                          sf_error *error);

#endif
