// A sweep's values, and a latency objective.
#include "tests/fuzz/support.h"

#include "testbed/objectives/objective.h"
#include "testbed/sweep/values.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = fuzz_text(data, size);
    sf_error error;
    sf_values values = {0};
    sf_values_parse(&values, text, size % 2, &error);
    sf_values_free(&values);
    sf_objectives objectives = {0};
    sf_objectives_add(&objectives, text, &error);
    sf_objectives_free(&objectives);
    free(text);
    return 0;
}
