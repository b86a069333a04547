#include "serve/http/http.h"

#include "base/array.h"
#include "serve/http/port.h"
#include "serve/http/transport.h"

#include <stdlib.h>
#include <unistd.h>

// So that the outputs of all the jobs that can be open at once still fit as JSON.
enum { UNSENT_PER_BUFFER_BYTE = 6, LEAST_UNSENT_BYTES = 64000000 };

struct sf_http {
    int listener; // until the transport has it
    char *url;
    sf_http_service service;
    sf_transport transport;
};

sf_http *sf_http_open(const sf_http_config *config, const sf_warnings *warnings, sf_error *error) {
    sf_http *http = calloc(1, sizeof *http);
    if (!http) {
        sf_no_memory(error);
        return NULL;
    }
    http->transport = (sf_transport){&http->service, *config};
    http->listener = sf_port_open(config->address, &http->url, warnings, error);
    if (http->listener >= 0) return http;
    sf_error_prefix(error, "--http");
    free(http);
    return NULL;
}

const char *sf_http_url(const sf_http *http) {
    return http->url;
}

static bool set_up(sf_http_service *service, const sf_http_models *models, sf_error *error) {
    const sf_workload *workload = &models->engine->setup.workload;
    service->is_live = sf_runtime_backend(models->engine->runtime)->live;
    service->dispatcher = models->engine->run.dispatcher;
    service->metrics = &models->engine->metrics;
    service->models = calloc((size_t)workload->model_count, sizeof *service->models);
    if (!service->models) return sf_no_memory(error);
    service->model_count = workload->model_count;
    service->unserved = &workload->unserved;
    sf_http_room room = {models->queue_size, models->buffer_bytes};
    bool pin = false;
    for (int32_t i = 0; i < workload->model_count; i++) {
        sf_http_model *model = &service->models[i];
        if (!sf_http_model_make(model, &workload->models[i], &models->signatures[i], room, error))
            return false;
        pin |= model->source->supplied && sf_http_model_room(model, 1) > 0;
    }
    return sf_pool_open(&service->pool, models->buffer_bytes, pin, error) &&
           sf_http_intake_init(&service->intake, error);
}

sf_front_end *sf_http_start(sf_http *http, const sf_http_models *models, sf_error *error) {
    if (!set_up(&http->service, models, error)) return NULL;
    sf_unsent_init(&http->transport.unsent,
                   sf_max(UNSENT_PER_BUFFER_BYTE * models->buffer_bytes, LEAST_UNSENT_BYTES));
    return sf_transport_start(&http->transport, http->listener, error)
               ? &http->service.intake.front_end
               : NULL;
}

void sf_http_close(sf_http *http) {
    if (!http) return;
    if (http->transport.daemon)
        sf_transport_stop(&http->transport);
    else
        close(http->listener);
    sf_http_service *service = &http->service;
    sf_http_intake_free(&service->intake);
    sf_pool_close(&service->pool);
    for (int32_t i = 0; i < service->model_count; i++) free(service->models[i].inputs);
    free(service->models);
    free(http->url);
    free(http);
}
