// Linked into a copy of the command, in which a served job's outputs are its inputs, even on the
// simulator. ECHO_BYTES lists the bytes of each input, with spaces between them.
#include "serve/front_end.h"

#include <stdlib.h>
#include <string.h>

// The names that the linker's --wrap gives them.
__typeof__(sf_dispatcher_submit) submit __asm__("__real_sf_dispatcher_submit");
__typeof__(sf_dispatcher_submit) echo_and_submit __asm__("__wrap_sf_dispatcher_submit");

bool echo_and_submit(sf_dispatcher *dispatcher, const sf_arrival *arrival, void *payload,
                     void *cookie, sf_error *error) {
    const sf_gpu_payload *buffers = payload;
    char *sizes = getenv("ECHO_BYTES");
    for (int i = 0; buffers && sizes && *sizes; i++)
        memcpy(buffers->outputs[i], buffers->inputs[i], strtoul(sizes, &sizes, 10));
    return submit(dispatcher, arrival, payload, cookie, error);
}
