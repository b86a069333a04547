// The protocol's endpoints, apart from the transport. Each runs on its connection's thread.
#ifndef SF_SERVE_HTTP_SERVICE_H
#define SF_SERVE_HTTP_SERVICE_H

#include "serve/http/answer.h"
#include "serve/http/intake.h"
#include "serve/http/pool.h"
#include "serve/http/request.h"
#include "serve/metrics.h"

// Every model has this one version.
#define SF_HTTP_MODEL_VERSION "1"

enum { SF_HTTP_STATUS_LIMIT = 600, SF_EVERY_MODEL = -1 };

typedef struct sf_http_service {
    sf_http_model *models;
    int32_t model_count;
    const sf_settings *unserved; // as in sf_workload
    bool is_live;
    const sf_dispatcher *dispatcher; // only for what any thread may ask
    const sf_metrics *metrics;
    sf_pool pool;
    sf_http_intake intake;
    _Atomic int64_t connections;
    _Atomic int64_t answers[SF_HTTP_STATUS_LIMIT]; // by status
} sf_http_service;

typedef struct sf_http_call {
    const char *method, *path; // the path has no escapes
    sf_http_body body;
    int socket;
    int32_t model; // that the path names, or SF_EVERY_MODEL; sf_route_call finds it
} sf_http_call;

typedef void sf_endpoint(sf_http_service *service, const sf_http_call *call,
                         sf_http_answer *answer);

// Answers with the endpoint that the path names, or with an error.
void sf_route_call(sf_http_service *service, sf_http_call call, sf_http_answer *answer);

sf_endpoint sf_http_answer_live, sf_http_answer_ready, sf_http_answer_server_metadata,
    sf_http_answer_model_metadata, sf_http_answer_model_config, sf_http_answer_model_index,
    sf_http_answer_statistics, sf_http_answer_metrics, sf_http_answer_inference;

#endif
