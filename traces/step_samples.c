#include "traces/step_samples.h"

#include "base/array.h"
#include "base/output.h"
#include "base/units.h"
#include "traces/profile_csv.h"
#include "traces/text/sheet.h"

#include <inttypes.h>
#include <stdlib.h>

#define HEADER "prefill_tokens,prefill_context,decodes,decode_context,duration_us"

enum { PREFILL_TOKENS, PREFILL_CONTEXT, DECODES, DECODE_CONTEXT, COUNTS };

static const char *const count_names[COUNTS] = {"prefill_tokens", "prefill_context", "decodes",
                                                "decode_context"};

static const int64_t largest_count = INT64_C(1) << 40, longest_ns = 3600 * SF_SECOND;

bool sf_step_samples_add(sf_step_samples *samples, sf_step_sample sample, sf_error *error) {
    const int64_t counts[COUNTS] = {sample.prefill_tokens, sample.prefill_context, sample.decodes,
                                    sample.decode_context};
    for (int i = 0; i < COUNTS; i++)
        if (counts[i] < 0 || counts[i] > largest_count)
            return sf_bad_input(error, "%s cannot be %" PRId64, count_names[i], counts[i]);
    if (sample.prefill_tokens + sample.decodes == 0)
        return sf_bad_input(error, "the step has no prefill_tokens and no decodes");
    if (sample.decode_context < sample.decodes || (sample.decode_context > 0 && !sample.decodes))
        return sf_bad_input(error,
                            "%" PRId64 " decodes cannot have a decode_context of %" PRId64
                            ", which is the sum of the tokens that they hold",
                            sample.decodes, sample.decode_context);
    if (sample.duration_ns < 1 || sample.duration_ns > longest_ns)
        return sf_bad_input(error, "a step's duration is above 0 and up to an hour");
    if (!SF_RESERVE(samples->items, samples->capacity, samples->count + 1))
        return sf_no_memory(error);
    samples->items[samples->count++] = sample;
    return true;
}

typedef struct reading {
    sf_step_samples *samples;
    int counts[COUNTS], duration, scale;
} reading;

static bool is_header(const void *context, const sf_sheet *sheet) {
    (void)context;
    return sf_sheet_has(sheet, count_names[PREFILL_TOKENS]) ||
           sf_sheet_has(sheet, count_names[DECODES]);
}

static bool find_columns(reading *r, const sf_sheet *sheet, sf_error *error) {
    for (int i = 0; i < COUNTS; i++) {
        r->counts[i] = sf_sheet_find(sheet, count_names[i]);
        if (r->counts[i] == SF_NO_COLUMN)
            return sf_bad_input(error, "there is no column %s; the header is " HEADER,
                                count_names[i]);
        if (!sf_sheet_check_unique(sheet, r->counts[i], error)) return false;
    }
    r->duration = sf_sheet_find_time(sheet, "duration", &r->scale);
    if (r->duration == SF_NO_COLUMN)
        return sf_bad_input(error, "there is no column duration_ns, _us, _ms or _s");
    return sf_sheet_check_unique(sheet, r->duration, error) &&
           sf_sheet_check_one_unit(sheet, "duration", error);
}

static bool read_row(void *context, sf_sheet *sheet, sf_error *error) {
    const reading *r = context;
    int64_t counts[COUNTS], duration_ns;
    for (int i = 0; i < COUNTS; i++)
        if (!sf_sheet_whole(sheet, r->counts[i], &counts[i], error)) return false;
    return sf_sheet_number(sheet, r->duration, r->scale, &duration_ns, error) &&
           sf_step_samples_add(r->samples,
                               (sf_step_sample){counts[PREFILL_TOKENS], counts[PREFILL_CONTEXT],
                                                counts[DECODES], counts[DECODE_CONTEXT],
                                                duration_ns},
                               error);
}

bool sf_step_samples_read(const char *path, sf_step_samples *samples, sf_error *error) {
    sf_input input;
    sf_sheet sheet = {0};
    reading r = {samples};
    bool found = false;
    bool ok = sf_input_open(&input, path, error) && sf_input_fill(&input, 1 << 16, error) &&
              sf_sheet_open(&sheet, &input, is_header, NULL, &found, error) &&
              (found || sf_bad_input(error, "holds no step costs, whose header is " HEADER)) &&
              sf_sheet_label(&sheet, SF_PROFILE_GPU_LABEL, &samples->recorded_on, error) &&
              find_columns(&r, &sheet, error) && sf_sheet_each(&sheet, read_row, &r, error);
    if (samples->recorded_on) sf_name_clean(samples->recorded_on);
    if (!ok && found) sf_error_prefix(error, "%s:%" PRId64, path, sheet.line);
    if (!ok && !found) sf_error_prefix(error, "%s", path);
    sf_sheet_close(&sheet);
    sf_input_close(&input);
    return ok;
}

bool sf_step_samples_write(const sf_step_samples *samples, const char *engine, const char *path,
                           sf_error *error) {
    sf_output output;
    if (!sf_output_open(path, &output, error)) return false;
    if (samples->recorded_on)
        fprintf(output.file, "# " SF_PROFILE_GPU_LABEL " %s\n", samples->recorded_on);
    if (engine) fprintf(output.file, "# engine: %s\n", engine);
    fputs(HEADER "\n", output.file);
    for (const sf_step_sample *s = samples->items; s < samples->items + samples->count; s++)
        fprintf(output.file, "%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%.4f\n",
                s->prefill_tokens, s->prefill_context, s->decodes, s->decode_context,
                (double)s->duration_ns / SF_US);
    return sf_output_close(&output, true, error);
}

static int by_size(const void *left, const void *right) {
    const sf_step_sample *a = left, *b = right;
    const int64_t differences[] = {a->prefill_tokens - b->prefill_tokens, a->decodes - b->decodes,
                                   a->decode_context - b->decode_context,
                                   a->prefill_context - b->prefill_context,
                                   a->duration_ns - b->duration_ns};
    for (size_t i = 0; i < SF_COUNT(differences); i++)
        if (differences[i]) return differences[i] < 0 ? -1 : 1;
    return 0;
}

void sf_step_samples_thin(sf_step_samples *samples, size_t most) {
    if (samples->count <= most) return;
    qsort(samples->items, samples->count, sizeof *samples->items, by_size);
    for (size_t i = 0; i < most; i++)
        samples->items[i] = samples->items[i * (samples->count - 1) / (most - 1)];
    samples->count = most;
}

void sf_step_samples_free(sf_step_samples *samples) {
    free(samples->items);
    free(samples->recorded_on);
    *samples = (sf_step_samples){0};
}
