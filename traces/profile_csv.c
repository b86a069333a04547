#include "traces/profile_csv.h"

#include "base/output.h"
#include "traces/text/names.h"

#include <csv.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_NAME = 96 };

const char *const sf_stage_kind_names[] = {"kernel", "copy", "memset", NULL};
const char *const sf_direction_names[] = {"d2d", "h2d", "d2h", NULL};

typedef struct writer {
    FILE *file;
    const sf_profile *profile; // empty if the job comes from a timeline
    bool has_block_traces;
    sf_confined_times confined_columns;
    sf_profile_totals *totals;
} writer;

static const sf_confined_time *find_confined(const sf_confined_times *confined,
                                             const sf_confined_time *like) {
    for (int32_t i = 0; confined && i < confined->count; i++)
        if (confined->items[i].sms == like->sms &&
            confined->items[i].beside_copy == like->beside_copy)
            return &confined->items[i];
    return NULL;
}

static bool add_confined_columns(sf_confined_times *columns, const sf_confined_times *confined,
                                 sf_error *error) {
    for (int32_t i = 0; confined && i < confined->count; i++) {
        if (find_confined(columns, &confined->items[i])) continue;
        if (columns->count == SF_MAX_CONFINED)
            return sf_bad_input(error, "the stages were measured in over %d ways", SF_MAX_CONFINED);
        columns->items[columns->count++] = confined->items[i];
    }
    return true;
}

static bool write_header(void *context, sf_job_origin origin, sf_error *error) {
    (void)error;
    const writer *w = context;
    fprintf(w->file, "# " SF_PROFILE_VERSION_LABEL " %d\n", SF_PROFILE_VERSION);
    if (origin.recorded_on) fprintf(w->file, "# " SF_PROFILE_GPU_LABEL " %s\n", origin.recorded_on);
    if (origin.assumed_grids > 0)
        fprintf(w->file, "# " SF_PROFILE_ASSUMED_LABEL " %" PRId64 "\n", origin.assumed_grids);
    if (w->profile->weights_bytes > 0)
        fprintf(w->file, "# " SF_PROFILE_WEIGHTS_LABEL " %" PRId64 "\n", w->profile->weights_bytes);
    if (w->profile->replica_bytes > 0)
        fprintf(w->file, "# " SF_PROFILE_REPLICA_LABEL " %" PRId64 "\n", w->profile->replica_bytes);
    fputs("kind,duration_ns,blocks,threads,registers,shared_bytes,block_ns,bytes,direction,name",
          w->file);
    for (int32_t i = 0; i < w->confined_columns.count; i++) {
        const sf_confined_time *column = &w->confined_columns.items[i];
        fprintf(w->file, "," SF_CONFINED_PREFIX "%d%s", column->sms,
                column->beside_copy ? SF_CONFINED_SUFFIX : "");
    }
    fputs(w->has_block_traces ? ",block_trace_ns\n" : "\n", w->file);
    return true;
}

static void write_name(FILE *file, const char *name) {
    // A spreadsheet would run a name that starts as a formula does. Readers drop the space.
    char text[1 + LONGEST_NAME + 1] = " ";
    sf_name_shorten(name, text + 1, sizeof text - 1);
    sf_name_clean(text);
    const char *field = text[1] && strchr("=+-@", text[1]) ? text : text + 1;
    if (field == text || strpbrk(field, ",;\""))
        csv_fwrite(file, field, strlen(field));
    else
        fputs(field, file);
}

static bool write_stage(void *context, const sf_stage *stage, sf_error *error) {
    (void)error;
    const writer *w = context;
    fprintf(w->file, "%s,%" PRId64 ",", sf_stage_kind_names[stage->kind], stage->duration_ns);
    if (stage->kind == SF_KERNEL) {
        fprintf(w->file, "%" PRId64 ",%d,%d,%d,", stage->blocks, stage->threads, stage->registers,
                stage->shared_bytes);
        if (stage->block_ns > 0) fprintf(w->file, "%" PRId64, stage->block_ns);
        fputs(",,,", w->file);
    } else {
        fprintf(w->file, ",,,,,%" PRId64 ",%s,", stage->bytes,
                stage->kind == SF_COPY ? sf_direction_names[stage->direction] : "");
    }
    write_name(w->file, stage->name);
    for (int32_t i = 0; i < w->confined_columns.count; i++) {
        const sf_confined_time *time =
            find_confined(stage->confined, &w->confined_columns.items[i]);
        fputc(',', w->file);
        if (time) fprintf(w->file, "%" PRId64, time->duration_ns);
    }
    if (w->has_block_traces) fputc(',', w->file);
    for (int64_t i = 0; stage->block_trace_ns && i < stage->blocks; i++)
        fprintf(w->file, "%s%" PRId64, i ? " " : "", stage->block_trace_ns[i]);
    fputc('\n', w->file);
    w->totals->stages++;
    w->totals->kernels += stage->kind == SF_KERNEL;
    w->totals->duration_ns += stage->duration_ns;
    return true;
}

bool sf_profile_csv_write(const sf_trace *trace, const char *path, sf_profile_totals *totals,
                          sf_error *error) {
    *totals = (sf_profile_totals){0};
    sf_output output;
    if (!sf_output_open(path, &output, error)) return false;
    writer w = {output.file, &trace->profile, .totals = totals};
    bool ok = true;
    for (int32_t i = 0; ok && i < trace->profile.stage_count; i++) {
        w.has_block_traces |= trace->profile.stages[i].block_trace_ns != NULL;
        ok = add_confined_columns(&w.confined_columns, trace->profile.stages[i].confined, error);
    }
    ok = ok && sf_trace_job(trace, &(sf_job_sink){write_header, write_stage, &w}, error);
    return sf_output_close(&output, ok, error);
}

bool sf_profile_write(const sf_profile *profile, const char *path, sf_error *error) {
    sf_trace trace = {.kind = SF_TRACE_PROFILE, .profile = *profile};
    return sf_profile_csv_write(&trace, path, &(sf_profile_totals){0}, error);
}
