// The step_costs file, and the fit to it. Costs that fit must give every step a time.
#include "tests/fuzz/support.h"

#include "workloads/inputs.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = fuzz_file("costs.csv", data, size);
    sf_inputs inputs = {0};
    sf_error error;
    const sf_step_costs *costs = sf_inputs_step_costs(&inputs, path, "chat", &error);
    expect(costs || (error.kind == SF_ERROR_INPUT && strstr(error.message, path)));
    sf_step_work work = {0};
    for (int64_t tokens = 1; costs && tokens < SF_LARGEST_QUANTITY; tokens *= 7) {
        sf_step_add_chunk(&work, tokens, tokens);
        sf_step_add_decode(&work, tokens);
        expect(sf_step_cost_ns(costs, &work) > 0 && costs->mean_error <= 1);
    }
    sf_inputs_free(&inputs);
    return 0;
}
