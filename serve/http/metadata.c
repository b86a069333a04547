// The endpoints that describe the server and its models.
#include "serve/http/service.h"

#include "base/array.h"
#include "base/units.h"

#include <microhttpd.h>

static void answer_health(sf_http_answer *answer, const char *name, const char *key, bool value) {
    if (!value) answer->status = MHD_HTTP_SERVICE_UNAVAILABLE;
    sf_json json = sf_http_answer_begin_json(answer);
    sf_json_object(&json, NULL);
    if (name) sf_json_text(&json, "name", name);
    sf_json_bool(&json, key, value);
    sf_json_object_end(&json);
    sf_http_answer_end_json(answer, &json);
}

void sf_http_answer_live(sf_http_service *service, const sf_http_call *call,
                         sf_http_answer *answer) {
    (void)service, (void)call;
    answer_health(answer, NULL, "live", true);
}

void sf_http_answer_ready(sf_http_service *service, const sf_http_call *call,
                          sf_http_answer *answer) {
    const char *name =
        call->model == SF_EVERY_MODEL ? NULL : service->models[call->model].source->name;
    answer_health(answer, name, "ready", !service->intake.stopping);
}

void sf_http_answer_server_metadata(sf_http_service *service, const sf_http_call *call,
                                    sf_http_answer *answer) {
    (void)service, (void)call;
    static const char *const extensions[] = {"binary_tensor_data", "model_configuration",
                                             "statistics"};
    sf_json json = sf_http_answer_begin_json(answer);
    sf_json_object(&json, NULL);
    sf_json_text(&json, "name", "sofrito");
    sf_json_text(&json, "version", SF_VERSION);
    sf_json_array(&json, "extensions");
    for (size_t i = 0; i < SF_COUNT(extensions); i++) sf_json_text(&json, NULL, extensions[i]);
    sf_json_array_end(&json);
    sf_json_object_end(&json);
    sf_http_answer_end_json(answer, &json);
}

static void begin_model(sf_json *json, const sf_http_service *service, const sf_model *model) {
    const char *platform = model->supplied    ? "sofrito_real"
                           : service->is_live ? "sofrito_stand_in"
                                              : "sofrito_sim";
    sf_json_object(json, NULL);
    sf_json_text(json, "name", model->name);
    sf_json_text(json, "platform", platform);
}

static void put_tensors(sf_json *json, const char *key, const sf_http_tensor *tensors,
                        int32_t count) {
    sf_json_array(json, key);
    for (int32_t i = 0; i < count; i++) {
        sf_json_object(json, NULL);
        sf_http_answer_tensor(json, &tensors[i], SF_ANY_ROWS);
        sf_json_object_end(json);
    }
    sf_json_array_end(json);
}

void sf_http_answer_model_metadata(sf_http_service *service, const sf_http_call *call,
                                   sf_http_answer *answer) {
    const sf_http_model *model = &service->models[call->model];
    sf_json json = sf_http_answer_begin_json(answer);
    begin_model(&json, service, model->source);
    sf_json_array(&json, "versions");
    sf_json_text(&json, NULL, SF_HTTP_MODEL_VERSION);
    sf_json_array_end(&json);
    put_tensors(&json, "inputs", model->inputs, model->input_count);
    put_tensors(&json, "outputs", model->outputs, model->output_count);
    sf_json_object_end(&json);
    sf_http_answer_end_json(answer, &json);
}

// Triton's configuration leaves the rows out of a tensor's dimensions.
static void put_configured_tensors(sf_json *json, const char *key, const sf_http_tensor *tensors,
                                   int32_t count) {
    sf_json_array(json, key);
    for (const sf_http_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        char type[16];
        snprintf(type, sizeof type, "TYPE_%s", tensor->type->name);
        int32_t first = tensor->shape.sizes[0] == SF_ANY_ROWS;
        sf_json_object(json, NULL);
        sf_json_text(json, "name", tensor->name);
        sf_json_text(json, "data_type", type);
        sf_json_text(json, "format", "FORMAT_NONE");
        sf_http_answer_sizes(json, "dims", tensor->shape.sizes + first, tensor->shape.rank - first);
        sf_json_object_end(json);
    }
    sf_json_array_end(json);
}

void sf_http_answer_model_config(sf_http_service *service, const sf_http_call *call,
                                 sf_http_answer *answer) {
    const sf_http_model *model = &service->models[call->model];
    sf_json json = sf_http_answer_begin_json(answer);
    begin_model(&json, service, model->source);
    sf_json_text(&json, "backend", "sofrito");
    sf_json_integer(&json, "max_batch_size", model->most_rows);
    put_configured_tensors(&json, "input", model->inputs, model->input_count);
    put_configured_tensors(&json, "output", model->outputs, model->output_count);
    sf_json_array(&json, "instance_group");
    sf_json_object(&json, NULL);
    sf_json_text(&json, "kind", "KIND_GPU");
    sf_json_integer(&json, "count", model->source->replicas);
    sf_json_object_end(&json);
    sf_json_array_end(&json);
    if (model->source->max_batch > 1) {
        sf_json_object(&json, "dynamic_batching");
        sf_http_answer_sizes(&json, "preferred_batch_size", &(int64_t){model->source->max_batch},
                             1);
        sf_json_integer(&json, "max_queue_delay_microseconds",
                        model->source->batch_delay_ns / SF_US);
        sf_json_object_end(&json);
    }
    sf_json_object_end(&json);
    sf_http_answer_end_json(answer, &json);
}

void sf_http_answer_model_index(sf_http_service *service, const sf_http_call *call,
                                sf_http_answer *answer) {
    (void)call;
    sf_json json = sf_http_answer_begin_json(answer);
    sf_json_array(&json, NULL);
    for (int32_t i = 0; i < service->model_count; i++) {
        sf_json_object(&json, NULL);
        sf_json_text(&json, "name", service->models[i].source->name);
        sf_json_text(&json, "version", SF_HTTP_MODEL_VERSION);
        sf_json_text(&json, "state", service->intake.stopping ? "UNLOADING" : "READY");
        sf_json_object_end(&json);
    }
    sf_json_array_end(&json);
    sf_http_answer_end_json(answer, &json);
}
