// /metrics, in Prometheus's text format.
#include "serve/http/service.h"

#include "base/array.h"
#include "base/units.h"
#include "base/utf8.h"

#include <inttypes.h>

// Where one model's samples of one family go.
typedef struct series {
    FILE *out;
    const char *family;
    const sf_model *model;
    const sf_model_metrics *metrics;
} series;

// A label is UTF-8, so any other byte is spelled out, which keeps different names apart.
static void put_label_value(FILE *out, const char *text) {
    for (; *text; text = sf_utf8_next(text)) {
        size_t length = sf_utf8_length(text);
        if (length == 0)
            fprintf(out, "\\\\x%02x", (unsigned char)*text);
        else if (*text == '\n')
            fputs("\\n", out);
        else
            fprintf(out, "%s%.*s", *text == '"' || *text == '\\' ? "\\" : "", (int)length, text);
    }
}

// Up to its value. `label` may be NULL.
static FILE *begin_sample(const series *self, const char *suffix, const char *label,
                          const char *value) {
    fprintf(self->out, "%s%s{model=\"", self->family, suffix);
    put_label_value(self->out, self->model->name);
    if (label) fprintf(self->out, "\",%s=\"%s", label, value);
    fputs("\"} ", self->out);
    return self->out;
}

static void put_bucket(const series *self, double bound, int64_t count) {
    char text[32];
    snprintf(text, sizeof text, "%g", bound);
    fprintf(begin_sample(self, "_bucket", "le", text), "%" PRId64 "\n", count);
}

static void end_histogram(const series *self, int64_t count, double sum) {
    fprintf(begin_sample(self, "_bucket", "le", "+Inf"), "%" PRId64 "\n", count);
    fprintf(begin_sample(self, "_sum", NULL, NULL), "%.15g\n", sum);
    fprintf(begin_sample(self, "_count", NULL, NULL), "%" PRId64 "\n", count);
}

static void put_durations(const series *self, const sf_duration_histogram *histogram) {
    int64_t count = 0;
    for (int i = 0; i < SF_DURATION_BOUNDS; i++)
        put_bucket(self, (double)sf_duration_bounds_ns[i] / 1e9, count += histogram->counts[i]);
    end_histogram(self, count + histogram->counts[SF_DURATION_BOUNDS], (double)histogram->ns / 1e9);
}

static void put_latencies(const series *self) {
    put_durations(self, &self->metrics->latency);
}

static void put_waits(const series *self) {
    put_durations(self, &self->metrics->wait);
}

static void put_batch_sizes(const series *self) {
    int64_t count = 0, sum = 0;
    for (int64_t jobs = 1; jobs <= self->model->max_batch; jobs++) {
        int64_t batches = sf_metrics_batches(self->metrics, jobs);
        count += batches;
        sum += batches * jobs;
        bool is_power_of_two = (jobs & (jobs - 1)) == 0;
        if (is_power_of_two || jobs == self->model->max_batch)
            put_bucket(self, (double)jobs, count);
    }
    end_histogram(self, count, (double)sum);
}

static void put_outcomes(const series *self) {
    for (int i = 0; i < SF_OUTCOME_COUNT; i++)
        fprintf(begin_sample(self, "", "outcome", sf_outcome_name((sf_outcome)i)), "%" PRId64 "\n",
                self->metrics->outcomes[i].count);
}

static void put_waiting(const series *self) {
    fprintf(begin_sample(self, "", NULL, NULL), "%" PRId64 "\n", self->metrics->waiting_jobs);
}

static void put_running(const series *self) {
    fprintf(begin_sample(self, "", NULL, NULL), "%" PRId64 "\n", self->metrics->running_jobs);
}

static const struct {
    const char *name, *type, *help;
    void (*put)(const series *self);
} model_families[] = {
    {"sofrito_jobs_total", "counter", "Jobs that have ended, by outcome.", put_outcomes},
    {"sofrito_job_latency_seconds", "histogram", "From arrival to end, of jobs that are done.",
     put_latencies},
    {"sofrito_job_wait_seconds", "histogram", "From arrival to start, of jobs that are done.",
     put_waits},
    {"sofrito_jobs_waiting", "gauge", "Jobs that have not started.", put_waiting},
    {"sofrito_jobs_running", "gauge", "Jobs that have started and not ended.", put_running},
    {"sofrito_batch_size", "histogram", "Jobs in each batch that has ended.", put_batch_sizes},
};

static void begin_family(FILE *out, const char *name, const char *type, const char *help) {
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void put_gauge(FILE *out, const char *name, const char *help, int64_t value) {
    begin_family(out, name, "gauge", help);
    fprintf(out, "%s %" PRId64 "\n", name, value);
}

void sf_http_answer_metrics(sf_http_service *service, const sf_http_call *call,
                            sf_http_answer *answer) {
    (void)call;
    FILE *out = answer->body;
    const sf_metrics *metrics = service->metrics;
    answer->content_type = "text/plain; version=0.0.4; charset=utf-8";
    for (size_t i = 0; i < SF_COUNT(model_families); i++) {
        const char *name = model_families[i].name;
        begin_family(out, name, model_families[i].type, model_families[i].help);
        for (int32_t model = 0; model < metrics->model_count; model++)
            model_families[i].put(
                &(series){out, name, &metrics->models[model], &metrics->by_model[model]});
    }
    begin_family(out, "sofrito_http_responses_total", "counter", "Responses, by status code.");
    for (int status = 0; status < SF_HTTP_STATUS_LIMIT; status++)
        if (service->answers[status] > 0)
            fprintf(out, "sofrito_http_responses_total{code=\"%d\"} %" PRId64 "\n", status,
                    service->answers[status]);
    put_gauge(out, "sofrito_http_connections", "Open connections.", service->connections);
    put_gauge(out, "sofrito_http_buffer_bytes", "The buffers that HTTP jobs hold.",
              service->pool.lent_bytes);
}
