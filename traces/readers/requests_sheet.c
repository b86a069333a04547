// Requests from the rows of a CSV file.
#include "traces/readers/requests.h"

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct reading {
    sf_requests requests;
    int time, duration, model, *columns;
    size_t commented_out;
} reading;

static bool read_row(void *context, sf_sheet *sheet, sf_error *error) {
    reading *r = context;
    int64_t time_ns, duration_ns = 0;
    if (!sf_requests_parse_time(&r->requests, &sheet->decimals, sf_sheet_text(sheet, r->time),
                                &time_ns, error))
        return false;
    if (r->duration != SF_NO_COLUMN &&
        !sf_sheet_number(sheet, r->duration, r->requests.layout.scale, &duration_ns, error))
        return false;
    if (duration_ns < 0 || duration_ns >= time_ns + SF_TIME_LIMIT_NS)
        return sf_bad_input(error, "the request's duration is impossible");
    for (size_t i = 0; i < r->requests.trace->arrivals.column_count; i++)
        if (!sf_requests_parse_value(&r->requests, &sheet->decimals, i,
                                     sf_sheet_text(sheet, r->columns[i]), error))
            return false;
    // In a file written for Sofrito, that is how a request is set aside.
    if (sheet->hash == SF_BARE_HASH && r->model == 0 && !r->requests.trace->keys.model_column) {
        r->commented_out++;
        return true;
    }
    return sf_requests_add(&r->requests, time_ns - duration_ns, sf_sheet_text(sheet, r->model),
                           error);
}

static bool find(const sf_sheet *sheet, const char *name, bool needed, int *column,
                 sf_error *error) {
    *column = name ? sf_sheet_find(sheet, name) : SF_NO_COLUMN;
    if (*column != SF_NO_COLUMN) return sf_sheet_check_unique(sheet, *column, error);
    if (!name || !needed) return true;
    char list[1024] = "";
    for (int i = 0; (size_t)i < sheet->header.count; i++) {
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%s", i ? ", " : "", sf_sheet_name(sheet, i));
    }
    return sf_bad_input(error, "there is no column \"%.200s\"; the columns are %s", name, list);
}

bool sf_requests_from_sheet(sf_trace_file *file, sf_request_layout layout, sf_trace *trace,
                            sf_error *error) {
    sf_sheet *sheet = &file->sheet;
    sheet->bad_rows = &file->bad_rows;
    sheet->tries_bare_hash = true;
    reading r = {0};
    bool ok = sf_requests_begin(&r.requests, trace, layout, error);
    layout = r.requests.layout;
    r.columns = calloc(trace->arrivals.column_count + 1, sizeof *r.columns);
    ok = ok && (r.columns || sf_no_memory(error)) &&
         find(sheet, layout.time, true, &r.time, error) &&
         find(sheet, layout.duration, true, &r.duration, error) &&
         find(sheet, layout.model, trace->keys.model_column != NULL, &r.model, error);
    for (size_t i = 0; ok && i < trace->arrivals.column_count; i++)
        ok = find(sheet, trace->query.columns[i], !sf_ends_with(trace->query.columns[i], SF_TIME),
                  &r.columns[i], error);
    ok = ok && sf_sheet_each(sheet, read_row, &r, error);
    if (ok && r.commented_out > 0)
        sf_warn(&trace->warnings,
                "requests left out as comments: %zu; put quotes around a model's name that starts "
                "with #",
                r.commented_out);
    free(r.columns);
    return sf_requests_end(&r.requests, ok, error);
}
