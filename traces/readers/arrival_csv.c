// The plain arrival trace, and any other CSV file whose time column the user names.
#include "traces/readers/requests.h"

// LLMServingSim's is arrival_time_ns.
static const char *stem_in(const sf_sheet *sheet) {
    return sf_sheet_find_time(sheet, "arrival", &(int){0}) != SF_NO_COLUMN ? "arrival"
                                                                           : "arrival_time";
}

static bool knows_header(const sf_sheet *sheet, const sf_keys *keys) {
    return (keys->time_column
                ? sf_sheet_find(sheet, keys->time_column)
                : sf_sheet_find_time(sheet, stem_in(sheet), &(int){0})) != SF_NO_COLUMN;
}

static bool read_arrivals(sf_trace_file *file, sf_trace *trace, sf_error *error) {
    sf_request_layout layout = {.model = "model", .keeps_origin = true};
    const char *stem = stem_in(&file->sheet);
    int column = sf_sheet_find_time(&file->sheet, stem, &layout.scale);
    if (column != SF_NO_COLUMN) layout.time = sf_sheet_name(&file->sheet, column);
    return (file->keys->time_column || sf_sheet_check_one_unit(&file->sheet, stem, error)) &&
           sf_requests_from_sheet(file, layout, trace, error);
}

const sf_reader sf_arrival_csv_reader = {"arrivals", SF_TRACE_ARRIVALS,
                                         .knows_header = knows_header, .read = read_arrivals};
