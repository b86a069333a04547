// A plug-in for the fake driver, which makes up the graph. Its table is as version 1 had it.
#include <sofrito/plugin.h>

static const char *setup(sf_plugin_replica *replica) {
    static char buffer[2];
    replica->inputs[0] = replica->outputs[0] = (sf_plugin_buffer){buffer, 1};
    return NULL;
}

static const char *enqueue(sf_plugin_replica *replica, struct CUstream_st *stream) {
    (void)replica, (void)stream;
    return NULL;
}

const struct {
    unsigned version;
    const char *(*setup)(sf_plugin_replica *);
    const char *(*enqueue)(sf_plugin_replica *, struct CUstream_st *);
    void (*teardown)(sf_plugin_replica *);
    const char *unrelated[2]; // whatever follows the table in memory
} sofrito_plugin = {1, setup, enqueue, NULL, {"not", "functions"}};
