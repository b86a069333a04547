// An HTTP response, as it is written.
#ifndef SF_SERVE_HTTP_ANSWER_H
#define SF_SERVE_HTTP_ANSWER_H

#include "analysis/json.h"
#include "serve/http/model.h"

// As nginx logs it. Only a client that has closed just its own half gets to read it.
enum { SF_HTTP_CLIENT_HUNG_UP = 499 };

// Start from {.status = 200, .body = a stream}.
typedef struct sf_http_answer {
    int status;
    FILE *body;
    const char *content_type;
    int64_t json_length; // 0 unless binary tensors follow the JSON
    const char *allow;   // the method to use, after a wrong one
    bool failed;         // memory ran out
} sf_http_answer;

sf_json sf_http_answer_begin_json(sf_http_answer *answer);
void sf_http_answer_end_json(sf_http_answer *answer, sf_json *json);

// The protocol's error, {"error": "..."}, as the whole body.
void sf_http_answer_error(sf_http_answer *answer, int status, const char *format, ...)
    SF_PRINTF(3, 4);

void sf_http_answer_sizes(sf_json *json, const char *key, const int64_t *sizes, int32_t count);

// The members "name", "datatype" and "shape".
void sf_http_answer_tensor(sf_json *json, const sf_http_tensor *tensor, int64_t rows);

#endif
