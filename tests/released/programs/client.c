// Sends a server one job of each model through the released client.h, and prints what it is told.
// Usage: client SERVER
#include <sofrito/client.h>

#include <stdio.h>
#include <string.h>

static int run_job(sf_client *client, int32_t index) {
    const sf_served_model *model = sf_client_model(client, index);
    sf_client_job *job;
    if (sf_client_acquire(client, index, &job) != SF_CLIENT_OK) return 1;
    printf("%s", model->name);
    for (int32_t i = 0; i < model->input_count; i++) {
        printf(" in %zu", model->input_bytes[i]);
        memset(job->inputs[i], 1, model->input_bytes[i]);
    }
    for (int32_t i = 0; i < model->output_count; i++) printf(" out %zu", model->output_bytes[i]);
    for (int32_t i = 0; i < model->term_count; i++) {
        printf(" %s", model->term_names[i]);
        if (sf_client_choose(client, job, i, -1, 2) != SF_CLIENT_OK) return 1;
    }
    if (sf_client_submit(client, job) != SF_CLIENT_OK) return 1;
    sf_client_status status = sf_client_wait(client, job, 20000000000);
    printf(" status %d job %d timed %d\n", status, (int)job->number,
           job->first_step_ns > 0 && job->latency_ns >= job->first_step_ns && model->alone_ns > 0);
    return sf_client_release(client, job) != SF_CLIENT_OK;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    sf_error error;
    sf_client *client = sf_client_open(argv[1], 4, &error);
    if (!client) return fprintf(stderr, "%s\n", error.message), 1;
    const sf_server_info *server = sf_client_server(client);
    printf("%s %s %s %s %d\n", server->backend, server->execution, server->device, server->policy,
           server->queue_size);
    int failed = 0;
    for (int32_t i = 0; !failed && i < server->model_count; i++) failed = run_job(client, i);
    sf_client_close(client);
    return failed;
}
