// What the Python package calls besides <sofrito/scheduler.h>. sofrito/_library.py mirrors it.
#include "cli/cli.h"
#include "cli/run_options.h"
#include "serve/in_process/scheduler.h"

// Fills `capture` last of all, or else `error`.
typedef void python_capture(const char *name, const char *torch, const char *input,
                            const char *const *profiles, const int32_t *batch_sizes,
                            int32_t profile_count, int32_t profile, int64_t replicas,
                            const sf_engine_request *tokens, sf_gpu_capture *capture,
                            sf_error *error);

#pragma GCC visibility push(default)
// With a NULL `capture`, stand-ins run in place of `torch =` models.
int sf_python_main(int argc, char **argv, python_capture *capture);
sf_scheduler *sf_python_open_scheduler(const sf_scheduler_config *config, python_capture *capture,
                                       sf_error *error);
sf_admission sf_python_submit(sf_scheduler *scheduler, const sf_submission *job, sf_slot **slot);
bool sf_python_await(sf_scheduler *scheduler, sf_slot *slot, uint64_t tag, int64_t patience_ns,
                     sf_completion *completion);
bool sf_python_save_profile(void *graph, int64_t weights_bytes, int64_t replica_bytes,
                            const char *path, sf_error *error);
void sf_python_share_cupti(bool (*is_idle)(void));
void sf_python_keep_graph(void *graph);
#pragma GCC visibility pop

static bool call_python(void *context, const sf_model *model, int32_t profile,
                        sf_gpu_capture *capture, sf_error *error) {
    python_capture *callback = (python_capture *)context;
    *capture = (sf_gpu_capture){0};
    sf_fail(error, "model \"%.200s\": its capture was interrupted", model->name);
    callback(model->name, model->torch, model->input, model->profile_names, model->batch_sizes,
             model->profile_count, profile, model->replicas,
             model->tokens ? &model->tokens->request : NULL, capture, error);
    return capture->replica_count > 0;
}

static sf_capturer capturer_of(python_capture *capture) {
    return (sf_capturer){capture ? call_python : NULL, (void *)capture};
}

int sf_python_main(int argc, char **argv, python_capture *capture) {
    sf_cli_capturer = capturer_of(capture);
    return sf_main(argc, argv);
}

sf_scheduler *sf_python_open_scheduler(const sf_scheduler_config *config, python_capture *capture,
                                       sf_error *error) {
    return sf_scheduler_open_with(config, capturer_of(capture), error);
}

sf_admission sf_python_submit(sf_scheduler *scheduler, const sf_submission *job, sf_slot **slot) {
    return sf_scheduler_submit_to(scheduler, job, slot);
}

bool sf_python_await(sf_scheduler *scheduler, sf_slot *slot, uint64_t tag, int64_t patience_ns,
                     sf_completion *completion) {
    return sf_scheduler_await(scheduler, slot, tag, patience_ns, completion);
}

bool sf_python_save_profile(void *graph, int64_t weights_bytes, int64_t replica_bytes,
                            const char *path, sf_error *error) {
    sf_profile profile = {0};
    bool ok = sf_gpu_profile(NULL, graph, &profile, error);
    profile.weights_bytes = weights_bytes;
    profile.replica_bytes = replica_bytes;
    ok = ok && sf_profile_write(&profile, path, error);
    sf_profile_free(&profile);
    return ok;
}

void sf_python_share_cupti(bool (*is_idle)(void)) {
    sf_gpu_share_cupti(is_idle);
}

void sf_python_keep_graph(void *graph) {
    sf_gpu_keep(graph);
}
