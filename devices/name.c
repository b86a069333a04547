// Tells a device's GPU from others by name. Profiles, the live GPU and `calibrate` all ask here.
#include "devices/device.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define BETWEEN_WORDS " -_"

typedef struct word {
    char text[64];
} word;

static const char *const brands[] = {"NVIDIA", "Tesla", "GeForce", NULL};

// Words that tell boards with the same SMs apart: their form, memory and part number. Any other
// word, such as NVL, MIG, Ti or a virtual GPU's 4C, makes it another GPU.
static const char *const boards[] = {
    "SXM*", "PCIe", "DGXS", "FHHL", "[0-9]*GB", "HBM*", "PG[0-9]*", "[0-9][0-9][0-9]", NULL};

static bool next_word(const char **name, word *next) {
    *name += strspn(*name, BETWEEN_WORDS);
    size_t length = strcspn(*name, BETWEEN_WORDS);
    snprintf(next->text, sizeof next->text, "%.*s", (int)length, *name);
    *name += length;
    return length > 0;
}

static bool is_among(const word *sought, const char *const *patterns) {
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, sought->text, FNM_CASEFOLD) == 0) return true;
    return false;
}

static bool has_word(const char *name, const word *sought) {
    for (word each; next_word(&name, &each);)
        if (strcasecmp(each.text, sought->text) == 0) return true;
    return false;
}

bool sf_device_is(const sf_device *device, const char *gpu) {
    if (!gpu || !*gpu || !*device->gpu) return true;
    word each;
    for (const char *own = device->gpu; next_word(&own, &each);)
        if (!is_among(&each, brands) && !has_word(gpu, &each)) return false;
    for (const char *other = gpu; next_word(&other, &each);)
        if (!is_among(&each, brands) && !is_among(&each, boards) && !has_word(device->gpu, &each))
            return false;
    return true;
}
