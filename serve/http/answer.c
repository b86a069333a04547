#include "serve/http/answer.h"

#include <stdarg.h>

sf_json sf_http_answer_begin_json(sf_http_answer *answer) {
    answer->content_type = "application/json";
    return sf_json_begin(answer->body, false);
}

void sf_http_answer_end_json(sf_http_answer *answer, sf_json *json) {
    sf_error error;
    answer->failed |= !sf_json_end(json, &error);
}

void sf_http_answer_error(sf_http_answer *answer, int status, const char *format, ...) {
    sf_error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    answer->status = status;
    sf_json json = sf_http_answer_begin_json(answer);
    sf_json_object(&json, NULL);
    sf_json_text(&json, "error", error.message);
    sf_json_object_end(&json);
    sf_http_answer_end_json(answer, &json);
}

void sf_http_answer_sizes(sf_json *json, const char *key, const int64_t *sizes, int32_t count) {
    sf_json_array(json, key);
    for (int32_t i = 0; i < count; i++) sf_json_integer(json, NULL, sizes[i]);
    sf_json_array_end(json);
}

void sf_http_answer_tensor(sf_json *json, const sf_http_tensor *tensor, int64_t rows) {
    sf_http_shape shape = sf_shape_with_rows(tensor, rows);
    sf_json_text(json, "name", tensor->name);
    sf_json_text(json, "datatype", tensor->type->name);
    sf_http_answer_sizes(json, "shape", shape.sizes, shape.rank);
}
