// A batched plug-in for the fake driver, whose outputs are its inputs. FAKE_ECHO_BYTES lists the
// bytes of each, with spaces between them.
#include <sofrito/plugin.h>
#include <stdlib.h>

static const char *setup(sf_plugin_replica *replica, int max_batch) {
    char *sizes = getenv("FAKE_ECHO_BYTES");
    for (int i = 0; sizes && *sizes && i < SF_PLUGIN_MAX_BUFFERS; i++) {
        size_t bytes = strtoul(sizes, &sizes, 10);
        replica->inputs[i] = replica->outputs[i] =
            (sf_plugin_buffer){calloc((size_t)max_batch, bytes), bytes};
    }
    return NULL;
}

static const char *enqueue(sf_plugin_replica *replica, int jobs, struct CUstream_st *stream) {
    (void)replica, (void)jobs, (void)stream;
    return NULL;
}

static void teardown(sf_plugin_replica *replica) {
    for (int i = 0; i < SF_PLUGIN_MAX_BUFFERS; i++) free(replica->inputs[i].address);
}

SF_BATCHED_PLUGIN(setup, enqueue, teardown)
