// From a path to its endpoint.
#include "serve/http/service.h"

#include "base/array.h"
#include "base/text.h"

#include <fnmatch.h>
#include <microhttpd.h>
#include <string.h>

#define MODELS "/v2/models/"

typedef struct route {
    const char *method, *path;
    sf_endpoint *endpoint;
} route;

static const route server_routes[] = {
    {"GET", "/v2", sf_http_answer_server_metadata},
    {"GET", "/v2/", sf_http_answer_server_metadata},
    {"GET", "/v2/health/live", sf_http_answer_live},
    {"GET", "/v2/health/ready", sf_http_answer_ready},
    {"GET", "/v2/models/stats", sf_http_answer_statistics},
    {"POST", "/v2/repository/index", sf_http_answer_model_index},
    {"GET", "/metrics", sf_http_answer_metrics},
    {0},
};

// After /v2/models/NAME or /v2/models/NAME/versions/VERSION.
static const route model_routes[] = {
    {"POST", "/infer", sf_http_answer_inference},    {"GET", "/ready", sf_http_answer_ready},
    {"GET", "/config", sf_http_answer_model_config}, {"GET", "/stats", sf_http_answer_statistics},
    {"GET", "", sf_http_answer_model_metadata},      {0},
};

static const struct {
    const char *pattern, *what;
} left_out[] = {
    {"/v1/*", "the OpenAI API"},
    {"/chat/completions", "the OpenAI API"},
    {"/v2/models/*/generate", "generating text with token models"},
    {"/v2/models/*/generate_stream", "generating text with token models"},
    {"/inference.GRPCInferenceService/*", "gRPC"},
    {"/v2/repository/models/*", "loading and unloading models"},
    {"/v2/systemsharedmemory/*", "Triton's shared memory"},
    {"/v2/cudasharedmemory/*", "Triton's shared memory"},
    {"/v2*/trace/setting", "Triton's tracing"},
    {"/v2/logging", "Triton's logging"},
};

// What follows `start` in `text`, or NULL if it starts otherwise.
static const char *after(const char *text, const char *start) {
    size_t length = strlen(start);
    return strncmp(text, start, length) == 0 ? text + length : NULL;
}

static const route *find_route(const route *routes, const char *path) {
    for (; routes->path; routes++)
        if (strcmp(routes->path, path) == 0) return routes;
    return NULL;
}

// A name may hold slashes, so the path is matched against the names and not split. The longest
// name that fits wins.
static const route *find_model_route(const sf_http_service *service, const char *path,
                                     int32_t *model) {
    const route *found = NULL;
    const char *furthest = path;
    for (int32_t i = 0; i < service->model_count; i++) {
        const char *rest = after(path, service->models[i].source->name);
        if (!rest || rest < furthest) continue;
        const char *versioned = after(rest, "/versions/" SF_HTTP_MODEL_VERSION);
        const route *fitting = find_route(model_routes, versioned ? versioned : rest);
        if (!fitting) continue;
        found = fitting;
        furthest = rest;
        *model = i;
    }
    return found;
}

static void refuse_model_path(const sf_http_service *service, const char *path,
                              sf_http_answer *answer) {
    char name[200];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(path, "/"), path);
    for (size_t i = 0; i < service->unserved->count; i++) {
        const char *known = service->unserved->items[i].key, *rest = after(path, known);
        if (!rest || (*rest && *rest != '/')) continue;
        sf_http_answer_error(answer, MHD_HTTP_NOT_IMPLEMENTED,
                             "\"%.200s\" is a token model, and those are left out of this server",
                             known);
        return;
    }
    sf_suggestion suggestion = {.typed = name};
    for (int32_t i = 0; i < service->model_count; i++) {
        const char *known = service->models[i].source->name, *rest = after(path, known);
        if (rest && *rest == '/') {
            sf_http_answer_error(
                answer, MHD_HTTP_NOT_FOUND,
                "model \"%.200s\" has no %.200s; it has /infer, /ready, /config and "
                "/stats, and its only version is " SF_HTTP_MODEL_VERSION,
                known, rest);
            return;
        }
        sf_suggest(&suggestion, known);
    }
    sf_http_answer_error(answer, MHD_HTTP_NOT_FOUND, "there is no model \"%s\"%s", name,
                         *suggestion.text ? suggestion.text
                                          : "; POST /v2/repository/index lists them");
}

static void refuse_path(const sf_http_service *service, const char *path, sf_http_answer *answer) {
    for (size_t i = 0; i < SF_COUNT(left_out); i++) {
        if (fnmatch(left_out[i].pattern, path, 0) != 0) continue;
        sf_http_answer_error(
            answer, MHD_HTTP_NOT_IMPLEMENTED,
            "%s is left out of this server, which speaks the Open Inference Protocol "
            "over HTTP; send tensors to /v2/models/NAME/infer",
            left_out[i].what);
        return;
    }
    const char *model_path = after(path, MODELS);
    if (model_path)
        refuse_model_path(service, model_path, answer);
    else
        sf_http_answer_error(answer, MHD_HTTP_NOT_FOUND,
                             "there is nothing at %.200s; this server has /v2, /v2/health/ready, "
                             "/v2/models/NAME and /metrics",
                             path);
}

void sf_route_call(sf_http_service *service, sf_http_call call, sf_http_answer *answer) {
    call.model = SF_EVERY_MODEL;
    const char *model_path = after(call.path, MODELS);
    const char *method = strcmp(call.method, "HEAD") == 0 ? "GET" : call.method;
    const route *found = find_route(server_routes, call.path);
    if (!found && model_path) found = find_model_route(service, model_path, &call.model);
    if (found && strcmp(method, found->method) == 0) {
        found->endpoint(service, &call, answer);
    } else if (found) {
        answer->allow = found->method;
        sf_http_answer_error(answer, MHD_HTTP_METHOD_NOT_ALLOWED, "%.200s takes %s, not %.20s",
                             call.path, found->method, call.method);
    } else {
        refuse_path(service, call.path, answer);
    }
}
