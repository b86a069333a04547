#include "devices/nearest.h"

#include "base/array.h"
#include "base/options.h"
#include "base/shipped.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool sf_device_set_number(sf_device *device, const char *key, int64_t value, sf_source source,
                          sf_error *error) {
    const sf_option *option = sf_option_find(sf_device_keys, key);
    char *text =
        option->type == SF_OPTION_FLAG
            ? strdup(value ? "yes" : "no")
            : sf_format("%" PRId64 "%s", value, option->type == SF_OPTION_DURATION ? "ns" : "");
    bool ok = text ? sf_option_set(option, device, text, error) : sf_no_memory(error);
    if (ok) device->sources[option - sf_device_keys] = source;
    free(text);
    return ok;
}

// Each limit that differs counts 1, and up to 1 more by how far. The name outweighs them all.
static double distance(const sf_device *device, const sf_limits *limits) {
    double sum = sf_device_is(device, limits->gpu) ? 0 : 2 * SF_MAX_LIMITS;
    for (const sf_limit *limit = limits->items; limit->key; limit++) {
        size_t offset = sf_option_find(sf_device_keys, limit->key)->offset;
        int64_t own = *(const int64_t *)((const char *)device + offset);
        if (own != limit->value)
            sum += 2 - (double)sf_min(own, limit->value) / (double)sf_max(own, limit->value);
    }
    return sum;
}

// A device with no costs describes no real GPU.
static bool keep_nearer(const char *path, const sf_limits *limits, sf_device *nearest,
                        sf_error *error) {
    sf_device other;
    if (!sf_device_load(path, &other, error)) return false;
    if (other.launch_ns > 0 &&
        (!nearest->name || distance(&other, limits) < distance(nearest, limits))) {
        sf_device_free(nearest);
        *nearest = other;
    } else {
        sf_device_free(&other);
    }
    return true;
}

static bool load_nearest(const sf_limits *limits, sf_device *device, sf_error *error) {
    glob_t paths;
    if (!sf_shipped_list("devices", ".ini", &paths, error)) return false;
    bool ok = true;
    for (size_t i = 0; ok && i < paths.gl_pathc; i++)
        ok = keep_nearer(paths.gl_pathv[i], limits, device, error);
    globfree(&paths);
    return ok && (device->name || sf_fail(error, "no shipped device is there to start from"));
}

bool sf_shipped_sms(const char *gpu, int64_t *sms, sf_error *error) {
    sf_limits limits = {0};
    sf_device nearest = {0};
    snprintf(limits.gpu, sizeof limits.gpu, "%s", gpu);
    bool ok = load_nearest(&limits, &nearest, error);
    *sms = ok && sf_device_is(&nearest, gpu) ? nearest.sms : 0;
    sf_device_free(&nearest);
    return ok;
}

static void drop_oversized_carveouts(sf_device *device) {
    char *end = device->carveouts;
    for (int64_t i = 0; *end && device->carveout_bytes[i] < device->shared_bytes_per_sm; i++)
        end += 1 + strcspn(end + 1, ",");
    *end = '\0';
}

static bool take_limits(sf_device *device, const sf_limits *limits, sf_error *error) {
    bool same = sf_device_is(device, limits->gpu);
    for (size_t i = 0; i < SF_COUNT(device->sources); i++)
        if (!same || device->sources[i] != SF_SOURCE_SPECIFIED)
            device->sources[i] = SF_SOURCE_ASSUMED;
    free(device->gpu);
    if (!(device->gpu = strdup(limits->gpu))) return sf_no_memory(error);
    for (const sf_limit *limit = limits->items; limit->key; limit++)
        if (!sf_device_set_number(device, limit->key, limit->value, SF_SOURCE_MEASURED, error))
            return false;
    drop_oversized_carveouts(device);
    return sf_device_settle(device, error);
}

bool sf_device_nearest(const sf_limits *limits, sf_device *device, sf_error *error) {
    *device = (sf_device){0};
    bool ok = load_nearest(limits, device, error) &&
              (take_limits(device, limits, error) ||
               sf_fail(error, "a device file cannot describe %s: %s", limits->gpu, error->message));
    if (!ok) sf_device_free(device);
    return ok;
}
