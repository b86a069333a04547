#include "testbed/check/entropy.h"

#include "base/array.h"
#include "base/hash.h"

#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static const char *const clocks[] = {"time",  "clock",     "clock_gettime", "gettimeofday",
                                     "times", "getrusage", "timespec_get",  "omp_get_wtime"};

// The loader has made these entries addresses, on every platform that Sofrito supports.
static const void *dynamic_table(const struct link_map *map, int tag) {
    const void *table = NULL;
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) memcpy(&table, &entry->d_un.d_ptr, sizeof table);
    return table;
}

const char *sf_policy_clock(const sf_spec *spec) {
    struct link_map *map;
    void *library = sf_spec_library(spec);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) return NULL;
    const ElfW(Sym) *symbols = dynamic_table(map, DT_SYMTAB);
    const char *names = dynamic_table(map, DT_STRTAB);
    // In either hash table, the second word is a count of symbols that takes in the undefined ones.
    const uint32_t *hash = dynamic_table(map, DT_GNU_HASH);
    if (!hash) hash = dynamic_table(map, DT_HASH);
    for (uint32_t i = 0; symbols && names && hash && i < hash[1]; i++)
        for (size_t j = 0; symbols[i].st_shndx == SHN_UNDEF && j < SF_COUNT(clocks); j++)
            if (strcmp(names + symbols[i].st_name, clocks[j]) == 0) return clocks[j];
    return NULL;
}

// Leaves holes of every small size in the heap, to be filled in no order.
static void shuffle_heap(int64_t seed) {
    enum { CHUNKS = 1 << 14, LARGEST_BYTES = 1024 };
    static void *volatile chunks[CHUNKS];
    for (int64_t i = 0; i < CHUNKS; i++) chunks[i] = malloc(1 + (size_t)i / 2 * 16 % LARGEST_BYTES);
    // Every other chunk stays, so that no two holes merge.
    for (int64_t i = 0; i < CHUNKS; i++) {
        size_t at = sf_hash_integer(SF_HASH_START, seed * CHUNKS + i) / 256 % (CHUNKS / 2) * 2;
        free(chunks[at]);
        chunks[at] = NULL;
    }
    mallopt(M_PERTURB, 0x5a);
}

sf_spec *sf_policy_displace(sf_spec *spec, const char *text, int64_t seed, sf_error *error) {
    sf_spec_close(spec);
    // Pages fill the place that the policy has left.
    for (int64_t i = 0; i < 1000 + seed % 1000; i++)
        if (mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) break;
    shuffle_heap(seed);
    return sf_spec_open(text, error);
}
