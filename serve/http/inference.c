// An inference, from its request to its response. Each of its rows is a job.
#include "serve/http/service.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

// A tensor's rows lie together, as they do in a body, and each job points at its own.
typedef struct inference {
    sf_infer_request request;
    sf_loan loan;
    sf_http_job *jobs;
    void **buffers; // by job, and then by tensor
} inference;

static bool borrow_buffers(inference *self, sf_pool *pool, sf_http_answer *answer) {
    int64_t bytes = sf_http_model_room(self->request.model, self->request.rows);
    if (sf_pool_borrow(pool, bytes, &self->loan)) return true;
    sf_http_answer_error(answer, MHD_HTTP_SERVICE_UNAVAILABLE,
                         "other requests fill the server's --client-memory; try again later");
    return false;
}

static bool make_jobs(inference *self, sf_error *error) {
    const sf_http_model *model = self->request.model;
    size_t rows = (size_t)self->request.rows;
    size_t tensors = (size_t)model->input_count + (size_t)model->output_count;
    self->jobs = calloc(rows, sizeof *self->jobs);
    self->buffers = calloc(rows * tensors + 1, sizeof *self->buffers);
    if (!self->jobs || !self->buffers) return sf_no_memory(error);
    char *memory = self->loan.memory;
    for (int32_t i = 0; i < (int32_t)tensors; i++) {
        size_t bytes = (size_t)model->inputs[i].bytes;
        for (size_t row = 0; row < rows; row++)
            self->buffers[row * tensors + (size_t)i] = memory + row * bytes;
        // What a job does not write must not show an earlier request's data.
        if (i >= model->input_count)
            memset(memory, 0, rows * bytes);
        else if (!sf_infer_request_read_input(&self->request, i, memory, error))
            return false;
        memory += sf_http_tensor_room(&model->inputs[i], self->request.rows);
    }
    for (size_t row = 0; row < rows; row++) {
        void **buffers = &self->buffers[row * tensors];
        self->jobs[row].served.payload =
            (sf_gpu_payload){(const void *const *)buffers, buffers + model->input_count};
    }
    return true;
}

static const void *output_rows(const inference *self, sf_wanted_output wanted) {
    return self->buffers[self->request.model->input_count + wanted.index];
}

static void put_output(const inference *self, sf_wanted_output wanted, sf_json *json, FILE *out) {
    const sf_http_tensor *tensor = &self->request.model->outputs[wanted.index];
    int64_t bytes = self->request.rows * tensor->bytes;
    sf_json_object(json, NULL);
    sf_http_answer_tensor(json, tensor, self->request.rows);
    if (wanted.binary) {
        sf_json_object(json, "parameters");
        sf_json_integer(json, "binary_data_size", bytes);
        sf_json_object_end(json);
    } else {
        // `json` buffers nothing, so the elements can go straight between its brackets.
        sf_json_array(json, "data");
        sf_elements_print(out, tensor->type, output_rows(self, wanted),
                          bytes / tensor->type->bytes);
        sf_json_array_end(json);
    }
    sf_json_object_end(json);
}

static void answer_outputs(const inference *self, sf_http_answer *answer) {
    const sf_infer_request *request = &self->request;
    sf_json json = sf_http_answer_begin_json(answer);
    sf_json_object(&json, NULL);
    if (request->id) sf_json_text(&json, "id", request->id);
    sf_json_text(&json, "model_name", request->model->source->name);
    sf_json_text(&json, "model_version", SF_HTTP_MODEL_VERSION);
    sf_json_array(&json, "outputs");
    for (int32_t i = 0; i < request->output_count; i++)
        put_output(self, request->outputs[i], &json, answer->body);
    sf_json_array_end(&json);
    sf_json_object_end(&json);
    sf_http_answer_end_json(answer, &json);

    int64_t json_length = ftell(answer->body);
    for (int32_t i = 0; i < request->output_count; i++) {
        sf_wanted_output wanted = request->outputs[i];
        if (!wanted.binary) continue;
        answer->content_type = "application/octet-stream";
        answer->json_length = json_length;
        fwrite(output_rows(self, wanted), (size_t)request->model->outputs[wanted.index].bytes,
               (size_t)request->rows, answer->body);
    }
}

static void answer_failure(const sf_http_intake *intake, const sf_http_submission *submission,
                           sf_http_answer *answer) {
    int later = MHD_HTTP_SERVICE_UNAVAILABLE;
    if (submission->outcome == SF_OUTCOME_FAILED)
        sf_http_answer_error(answer, MHD_HTTP_INTERNAL_SERVER_ERROR, "the server failed: %s",
                             intake->failure.message);
    else if (submission->outcome == SF_OUTCOME_REJECTED)
        sf_http_answer_error(answer, later, "%s; try again later",
                             intake->stopping ? "the server is stopping"
                                              : "the server's queue is full");
    else if (submission->hung_up)
        sf_http_answer_error(answer, SF_HTTP_CLIENT_HUNG_UP,
                             "the request was cancelled, since its client closed the connection");
    else if (submission->expired)
        sf_http_answer_error(answer, later,
                             "the request's timeout expired before its jobs started");
    else
        sf_http_answer_error(answer, later, "the server's policy dropped the job");
}

static bool run(inference *self, sf_http_service *service, const sf_http_call *call,
                sf_http_answer *answer, sf_error *error) {
    const sf_infer_request *request = &self->request;
    if (!make_jobs(self, error)) return false;
    sf_http_submission submission = {call->model, request->phases,
                                     request->model->source->steps.term_count, self->jobs,
                                     request->rows};
    if (!sf_http_intake_run(&service->intake, &submission, call->socket, request->timeout_ns,
                            error))
        return false;
    if (submission.outcome == SF_OUTCOME_DONE)
        answer_outputs(self, answer);
    else
        answer_failure(&service->intake, &submission, answer);
    return true;
}

void sf_http_answer_inference(sf_http_service *service, const sf_http_call *call,
                              sf_http_answer *answer) {
    const sf_http_model *model = &service->models[call->model];
    inference self = {0};
    sf_error error;
    int32_t terms = model->source->steps.term_count;
    bool ok = sf_infer_request_parse(&self.request, model, call->body, &error) &&
              (terms == 0 || sf_dispatcher_check_phases(service->dispatcher, call->model,
                                                        self.request.phases, terms, &error));
    if (ok && borrow_buffers(&self, &service->pool, answer)) {
        ok = run(&self, service, call, answer, &error);
        sf_pool_give_back(&service->pool, &self.loan);
    }
    if (!ok)
        sf_http_answer_error(answer,
                             error.kind == SF_ERROR_INPUT ? MHD_HTTP_BAD_REQUEST
                                                          : MHD_HTTP_INTERNAL_SERVER_ERROR,
                             "%s", error.message);
    free(self.buffers);
    free(self.jobs);
    sf_infer_request_free(&self.request);
}
