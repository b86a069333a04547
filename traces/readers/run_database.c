// A model's profile from a run database, with the times that `sofrito record` measured.
#include "traces/readers/reader.h"

#include "database/recorded.h"

static bool knows_start(const sf_trace_file *file) {
    return sf_is_run_database(file->input.at, sf_input_left(&file->input));
}

static bool read_profile(sf_trace_file *file, sf_trace *trace, sf_error *error) {
    const sf_keys *keys = file->keys;
    return sf_trace_file_check_seekable(file, error) &&
           sf_recorded_profile_read(file->path,
                                    keys->profile_model ? keys->profile_model : keys->model,
                                    keys->profile_name, 0, &trace->profile, error);
}

const sf_reader sf_run_database_reader = {"sofrito-run", SF_TRACE_PROFILE, knows_start,
                                          .read = read_profile};
