#include "analysis/plot/colours.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"

#include <string.h>

static const struct {
    uint32_t colour;
    const char *policy;
} palette[] = {
    {0x0072b2, "srpt"},       {0xe69f00, "streams"},     {0x009e73, "kbk"},    {0xd55e00, "paella"},
    {0xcc79a7, "priority"},   {0x56b4e9, "edf"},         {0x000000, "fifo"},   {0x999933, "sjf"},
    {0x882255, "fair"},       {0x332288, "round-robin"}, {0x44aa99, "laxity"}, {0x888888, "mlfq"},
    {0xee3377, "least-work"},
};

// Other policies share the colours of those that are plotted least.
enum { FIRST_SHARED = 7 };

sf_style sf_nth_style(sf_mark mark, size_t index) {
    size_t round = index / SF_COLOURS;
    return (sf_style){mark, palette[index % SF_COLOURS].colour, (int)(index + round)};
}

sf_style sf_policy_style(sf_mark mark, const char *spec) {
    const char *name = sf_skip_folder(spec);
    size_t length = strcspn(name, ":");
    for (size_t i = 0; i < SF_COUNT(palette); i++)
        if (strlen(palette[i].policy) == length && memcmp(palette[i].policy, name, length) == 0)
            return (sf_style){mark, palette[i].colour, (int)(i + 2 * (i / SF_COLOURS))};
    uint64_t hash = sf_hash_bytes(SF_HASH_START, name, length);
    return sf_nth_style(mark, FIRST_SHARED + hash % (SF_COLOURS - FIRST_SHARED));
}

// Towards white if `amount` is positive, else towards black.
static uint32_t blend(uint32_t colour, double amount) {
    uint32_t result = 0;
    for (int shift = 0; shift < 24; shift += 8) {
        double level = colour >> shift & 0xff;
        result |= (uint32_t)(level + amount * (amount > 0 ? 255 - level : level)) << shift;
    }
    return result;
}

sf_style sf_pale(sf_style style, double strength) {
    style.colour = blend(style.colour, 1 - strength);
    return style;
}

sf_style sf_shade(sf_style style, size_t index, size_t count) {
    if (index == 0) return style;
    size_t step = (index + 1) / 2, steps = count / 2;
    double amount = 0.45 * (double)step / (double)steps;
    if (style.colour == 0)
        amount = 0.6 * (double)index / (double)(count - 1);
    else if (index % 2 == 0)
        amount = -amount;
    style.colour = blend(style.colour, amount);
    style.shape += (int)index;
    return style;
}
