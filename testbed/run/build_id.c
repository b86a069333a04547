#include "testbed/run/build_id.h"

#include "base/hash.h"

#include <link.h>
#include <stdbool.h>

static bool holds(const struct dl_phdr_info *object, uintptr_t address) {
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && address - start < segment->p_memsz) return true;
    }
    return false;
}

// The build id is one of the notes, and the others do not change from one start to the next.
static int hash_own_notes(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    static const char anchor = 0;
    if (!holds(object, (uintptr_t)&anchor)) return 0;
    uint64_t *hash = context;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers.
        const void *bytes = (const void *)(object->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_NOTE) *hash = sf_hash_bytes(*hash, bytes, segment->p_memsz);
    }
    return 1;
}

uint64_t sf_build_id(void) {
    uint64_t hash = sf_hash_text(SF_HASH_START, SF_VERSION);
    dl_iterate_phdr(hash_own_notes, &hash);
    return hash;
}
