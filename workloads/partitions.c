#include "workloads/partitions.h"

#include "base/array.h"
#include "workloads/keys.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

// In place of a count of SMs, until the partitions are placed.
enum { REST = 0 };

static bool read_sms(const sf_section *section, int32_t *sms, sf_error *error) {
    const sf_entry *entry = sf_section_find(section, "sms");
    if (!entry)
        return sf_refuse(section, NULL, error,
                         "partition \"%.200s\" needs a size, such as `sms = 16` or `sms = rest`",
                         section->name);
    int64_t count = REST;
    if (strcasecmp(entry->value, "rest") != 0 &&
        !sf_section_fill(section, sf_partition_keys, &count, error))
        return sf_bad_input(error, "%s; or write `sms = rest`", error->message);
    *sms = (int32_t)count;
    return true;
}

static bool read_partitions(sf_workload *workload, sf_error *error) {
    const sf_section_list *sections = &workload->sections->partitions;
    workload->partitions = calloc(sections->count + 1, sizeof *workload->partitions);
    if (!workload->partitions) return sf_no_memory(error);
    const char *rest = NULL;
    for (size_t i = 0; i < sections->count; i++) {
        const sf_section *section = &sections->items[i];
        sf_partition *partition = &workload->partitions[workload->partition_count++];
        partition->name = section->name;
        if (!read_sms(section, &partition->sms, error)) return false;
        if (partition->sms != REST) continue;
        if (rest)
            return sf_refuse(section, sf_section_find(section, "sms"), error,
                             "partition \"%.200s\" already takes the rest; give one a number",
                             rest);
        rest = section->name;
    }
    return true;
}

static bool join_partition(const sf_workload *workload, sf_model *model, sf_error *error) {
    const sf_section *section = sf_sections_model(workload->sections, model->name);
    const sf_entry *entry = sf_section_find(section, "partition");
    if (!entry) return true;
    const sf_settings *names = &workload->sections->partitions.names;
    model->partition = (int32_t)sf_settings_place(names, entry->value) + 1;
    if (model->partition != SF_NO_PARTITION || strcasecmp(entry->value, "none") == 0) return true;
    sf_suggestion suggestion = {.typed = entry->value};
    for (size_t i = 0; i < names->count; i++) sf_suggest(&suggestion, names->items[i].key);
    return sf_refuse(section, entry, error, "there is no [partition %.200s]%s", entry->value,
                     suggestion.text[0] ? suggestion.text
                                        : "; add that section, with a key such as `sms = 16`");
}

bool sf_partitions_load(const sf_loader *loader, sf_workload *workload) {
    if (!read_partitions(workload, loader->error)) return false;
    for (int32_t i = 0; i < workload->model_count; i++)
        if (!join_partition(workload, &workload->models[i], loader->error)) return false;
    return true;
}

// The one partition that need not be a multiple of the unit, or NULL: `rest`, or one whose number
// comes to the same, as 116 does beside 16 on a GPU of 132.
static sf_partition *find_rest(sf_workload *workload, const sf_device *device, int64_t unit) {
    sf_partition *uneven = NULL;
    int64_t total = 0, uneven_count = 0;
    for (int32_t i = 0; i < workload->partition_count; i++) {
        sf_partition *partition = &workload->partitions[i];
        if (partition->sms == REST) return partition;
        total += partition->sms;
        if (partition->sms % unit != 0) uneven = partition, uneven_count++;
    }
    return total == device->sms && uneven_count == 1 ? uneven : NULL;
}

bool sf_workload_place_partitions(sf_workload *workload, const sf_device *device,
                                  const sf_warnings *warnings, sf_error *error) {
    int64_t unit = sf_max(device->partition_unit, 1), used = 0;
    sf_partition *rest = find_rest(workload, device, unit);
    for (int32_t i = 0; i < workload->partition_count; i++) {
        sf_partition *partition = &workload->partitions[i];
        if (partition == rest) continue;
        int64_t sms = sf_round_up(partition->sms, unit);
        if (sms != partition->sms)
            sf_warn(warnings,
                    "partition \"%.200s\" gets %" PRId64 " SMs, not %d: %s divides its SMs in "
                    "multiples of %" PRId64,
                    partition->name, sms, partition->sms, device->name, unit);
        *partition = (sf_partition){partition->name, (int32_t)used, (int32_t)sms};
        used += sms;
        const sf_section *section = &workload->sections->partitions.items[i];
        if (used + (rest != NULL) > device->sms)
            return sf_refuse(section, sf_section_find(section, "sms"), error,
                             "the partitions need %" PRId64 " SMs%s, and %s has %" PRId64 "; %s",
                             used, rest ? " besides the rest" : "", device->name, device->sms,
                             rest ? "make one smaller"
                                  : "make one smaller, or give it `sms = rest`");
    }
    if (rest) *rest = (sf_partition){rest->name, (int32_t)used, (int32_t)(device->sms - used)};
    return true;
}
