// A policy's SPEC.
#include "tests/fuzz/support.h"

#include "policies/load/spec.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = fuzz_text(data, size);
    sf_error error;
    // A path would be compiled or loaded.
    bool is_path = strchr(text, '/') || strstr(text, ".c") || strstr(text, ".so");
    sf_spec *spec = is_path ? NULL : sf_spec_open(text, &error);
    if (spec) {
        expect(sf_settings_get(sf_spec_values(spec), "grain"));
        sf_spec_close(spec);
    }
    free(text);
    return 0;
}
