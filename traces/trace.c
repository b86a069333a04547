#include "traces/trace.h"

#include "base/options.h"
#include "traces/readers/reader.h"

#include <inttypes.h>

static void warn_with_path(void *context, const char *message) {
    const sf_trace_query *query = context;
    sf_warn(query->warnings, "%s: %s", query->path, message);
}

static const char *kind_name(int kinds) {
    return kinds == SF_TRACE_ARRIVALS  ? "an arrival trace"
           : kinds == SF_TRACE_PROFILE ? "one job's profile"
                                       : "a GPU trace";
}

static bool key_applies(const char *key, const sf_reader *reader) {
    if (strcmp(key, "model") == 0) return true;
    if (sf_option_find(sf_arrival_trace_keys, key)) return reader->kind == SF_TRACE_ARRIVALS;
    if (strcmp(key, "profile_model") == 0 || strcmp(key, "profile_name") == 0 ||
        strcmp(key, "profile_batch") == 0)
        return strcmp(reader->format, "sofrito-run") == 0;
    return reader->kind == SF_TRACE_TIMELINE;
}

static bool check_query(const sf_trace_query *query, const sf_reader *reader, sf_error *error) {
    if (!(query->kinds & (int)reader->kind))
        return sf_bad_input(error, "is %s (%s), where %s is needed", kind_name(reader->kind),
                            reader->format, kind_name(query->kinds));
    for (size_t i = 0; query->keys && i < query->keys->count; i++)
        if (!key_applies(query->keys->items[i].key, reader))
            return sf_bad_input(error, "is %s (%s), to which %s does not apply",
                                kind_name(reader->kind), reader->format, query->keys->items[i].key);
    return true;
}

static bool read_file(sf_trace_file *file, const sf_reader *reader, sf_trace *trace,
                      sf_error *error) {
    trace->format = reader->format;
    trace->kind = reader->kind;
    bool ok = reader->read(file, trace, error);
    int64_t line = file->scanner.line + file->sheet.line;
    // With no good row, the first bad one tells more than "holds no requests".
    if ((ok || file->bad_rows.good == 0) &&
        !sf_bad_rows_settle(&file->bad_rows, &trace->warnings, error))
        line = file->bad_rows.first_line;
    else if (ok)
        return true;
    // A reader that opens the file itself has named it.
    size_t length = strlen(file->path);
    if (strncmp(error->message, file->path, length) == 0 && error->message[length] == ':')
        return false;
    return line > 0 ? sf_fail_at(error, "%s:%" PRId64, file->path, line)
                    : sf_fail_at(error, "%s", file->path);
}

static void report_repairs(const sf_scanner *scanner, const sf_warnings *warnings) {
    if (scanner->bare_quotes > 0)
        sf_warn(warnings, "strings with bare quotes, whose ends were guessed: %" PRId64,
                scanner->bare_quotes);
    if (scanner->left_open)
        sf_warn(warnings, "its array is never closed, so the recording may have stopped early");
}

bool sf_trace_read(const sf_trace_query *query, sf_trace *trace, sf_error *error) {
    *trace = (sf_trace){.query = *query, .warnings = {warn_with_path, &trace->query}};
    if (!sf_keys_parse(query->keys, &trace->keys, error)) return false;
    sf_trace_file file;
    const sf_reader *reader = sf_trace_file_open(&file, query->path, &trace->keys, error);
    bool ok = reader && check_query(query, reader, error) ? read_file(&file, reader, trace, error)
                                                          : sf_fail_at(error, "%s", query->path);
    if (ok) report_repairs(&file.scanner, &trace->warnings);
    sf_trace_file_close(&file);
    return ok && (sf_timeline_finish(&trace->timeline, &trace->warnings, error) ||
                  sf_fail_at(error, "%s", query->path));
}

bool sf_trace_job(const sf_trace *trace, const sf_job_sink *sink, sf_error *error) {
    if (trace->kind == SF_TRACE_TIMELINE)
        return sf_timeline_job(&trace->timeline, &trace->keys, sink, &trace->warnings, error) ||
               (error->kind == SF_ERROR_INPUT && sf_fail_at(error, "%s", trace->query.path));
    sf_job_origin origin = {trace->profile.recorded_on, trace->profile.assumed_grids};
    bool ok = sink->begin(sink->context, origin, error);
    for (int32_t i = 0; ok && i < trace->profile.stage_count; i++)
        ok = sink->put(sink->context, &trace->profile.stages[i], error);
    return ok;
}

void sf_trace_free(sf_trace *trace) {
    sf_timeline_free(&trace->timeline);
    sf_profile_free(&trace->profile);
    sf_arrival_trace_free(&trace->arrivals);
    sf_keys_free(&trace->keys);
}
