// The native profile, as `import` writes it and as people then edit it.
#include "traces/readers/reader.h"

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"
#include "traces/profile_csv.h"
#include "traces/text/names.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

// The times come first, since their names end in a unit.
typedef enum column {
    DURATION,
    BLOCK_TIME,
    KIND,
    BLOCKS,
    THREADS,
    REGISTERS,
    SHARED_BYTES,
    BYTES,
    DIRECTION,
    NAME,
    BLOCK_TRACE,
    COLUMN_COUNT
} column;

static const char *const column_names[COLUMN_COUNT] = {
    "duration",     "block", "kind",      "blocks", "threads",        "registers",
    "shared_bytes", "bytes", "direction", "name",   "block_trace_ns",
};

#define LONGEST_STAGE_NS (86400 * SF_SECOND)

typedef struct reading {
    sf_profile *profile;
    sf_sheet *sheet;
    int at[COLUMN_COUNT], scale[KIND];
    sf_confined_times confined_columns;
    int confined_at[SF_MAX_CONFINED];
    int64_t *block_trace_ns;
    size_t capacity;
    int64_t total_ns, without_registers;
} reading;

static bool has(const reading *r, column c) {
    return *sf_sheet_text(r->sheet, r->at[c]) != '\0';
}

// An empty field leaves `value` alone.
static bool read_number(reading *r, column c, int64_t least, int64_t most, int64_t *value,
                        sf_error *error) {
    if (!has(r, c)) return true;
    bool is_time = c < KIND && r->scale[c] > 0;
    if (!(is_time ? sf_sheet_number(r->sheet, r->at[c], r->scale[c], value, error)
                  : sf_sheet_whole(r->sheet, r->at[c], value, error)))
        return false;
    return (*value >= least && *value <= most) ||
           sf_bad_input(error, "%s: %s is impossible, being too %s",
                        sf_sheet_name(r->sheet, r->at[c]), sf_sheet_text(r->sheet, r->at[c]),
                        *value < least ? "small" : "large");
}

static bool read_word(const reading *r, column c, const char *const *words, int *index,
                      sf_error *error) {
    const char *text = sf_sheet_text(r->sheet, r->at[c]);
    for (*index = 0; words[*index]; ++*index)
        if (sf_same_name(text, words[*index])) return true;
    return sf_bad_input(error, "%s: \"%.200s\" is not %s, %s or %s", column_names[c], text,
                        words[0], words[1], words[2]);
}

static bool read_block_trace(reading *r, sf_stage *stage, sf_error *error) {
    size_t count = 0;
    for (const char *at = sf_sheet_text(r->sheet, r->at[BLOCK_TRACE]); *at; count++) {
        if (!SF_RESERVE(r->block_trace_ns, r->capacity, count + 1)) return sf_no_memory(error);
        size_t length = strcspn(at, " ");
        int64_t *ns = &r->block_trace_ns[count];
        if (!sf_parse_scaled(at, length, 0, ns) || *ns < 0 || *ns > LONGEST_STAGE_NS)
            return sf_bad_input(error, "block_trace_ns: time %zu is impossible", count + 1);
        at += length + strspn(at + length, " ");
    }
    stage->block_trace_ns = count > 0 ? r->block_trace_ns : NULL;
    return count == 0 || (int64_t)count == stage->blocks ||
           sf_bad_input(error, "block_trace_ns has %zu times for %" PRId64 " blocks", count,
                        stage->blocks);
}

static bool read_kernel(reading *r, sf_stage *stage, sf_error *error) {
    if (!has(r, BLOCKS) || !has(r, THREADS))
        return sf_bad_input(error, "a kernel needs its blocks and threads");
    int64_t threads = 0, registers = SF_ASSUMED_REGISTERS, shared_bytes = 0;
    r->without_registers += !has(r, REGISTERS);
    bool ok = read_number(r, BLOCKS, 1, SF_MOST_BLOCKS, &stage->blocks, error) &&
              read_number(r, THREADS, 1, INT32_MAX, &threads, error) &&
              read_number(r, REGISTERS, 0, INT32_MAX, &registers, error) &&
              read_number(r, SHARED_BYTES, 0, INT32_MAX, &shared_bytes, error) &&
              read_number(r, BLOCK_TIME, 0, LONGEST_STAGE_NS, &stage->block_ns, error) &&
              read_block_trace(r, stage, error);
    stage->threads = (int32_t)threads;
    stage->registers = (int32_t)registers;
    stage->shared_bytes = (int32_t)shared_bytes;
    return ok;
}

static bool read_transfer(reading *r, sf_stage *stage, sf_error *error) {
    int direction = 0;
    bool ok =
        read_number(r, BYTES, 0, SF_MOST_BYTES, &stage->bytes, error) &&
        (stage->kind != SF_COPY || read_word(r, DIRECTION, sf_direction_names, &direction, error));
    stage->direction = (sf_copy_direction)direction;
    return ok;
}

static bool read_confined(reading *r, sf_confined_times *confined, sf_error *error) {
    for (int32_t i = 0; i < r->confined_columns.count; i++) {
        int at = r->confined_at[i];
        if (!*sf_sheet_text(r->sheet, at)) continue;
        sf_confined_time *time = &confined->items[confined->count++];
        *time = r->confined_columns.items[i];
        if (!sf_sheet_whole(r->sheet, at, &time->duration_ns, error)) return false;
        if (time->duration_ns < 0 || time->duration_ns > LONGEST_STAGE_NS)
            return sf_bad_input(error, "%s: %s is impossible", sf_sheet_name(r->sheet, at),
                                sf_sheet_text(r->sheet, at));
    }
    return true;
}

static bool read_row(void *context, sf_sheet *sheet, sf_error *error) {
    reading *r = context;
    int kind = SF_KERNEL;
    if (r->at[KIND] != SF_NO_COLUMN && !read_word(r, KIND, sf_stage_kind_names, &kind, error))
        return false;
    sf_stage stage = {(sf_stage_kind)kind, sf_sheet_text(sheet, r->at[NAME])};
    sf_confined_times confined = {0};
    if (!read_number(r, DURATION, 0, SF_TIME_LIMIT_NS - r->total_ns, &stage.duration_ns, error) ||
        !(kind == SF_KERNEL ? read_kernel : read_transfer)(r, &stage, error) ||
        !read_confined(r, &confined, error))
        return false;
    stage.confined = confined.count > 0 ? &confined : NULL;
    if (!has(r, DURATION) && !stage.block_ns && !stage.block_trace_ns)
        return sf_bad_input(error, "the stage needs a duration_ns, or as a kernel a block_ns");
    if (r->profile->stage_count == SF_MOST_RECORDS)
        return sf_bad_input(error, "more than %d stages, the limit", SF_MOST_RECORDS);
    r->total_ns += stage.duration_ns;
    if (!sf_profile_add(r->profile, &stage, error)) return false;
    sf_name_clean((char *)r->profile->stages[r->profile->stage_count - 1].name);
    return true;
}

static bool read_size(const sf_sheet *sheet, const char *label, int64_t *bytes, sf_error *error) {
    char *text;
    if (!sf_sheet_label(sheet, label, &text, error)) return false;
    bool ok = !text || (sf_parse_bytes(text, bytes, error) &&
                        (*bytes >= 0 || sf_bad_input(error, "a size cannot be negative")));
    free(text);
    return ok || sf_fail_at(error, "%.*s", (int)strlen(label) - 1, label);
}

static bool check_version(const sf_sheet *sheet, sf_error *error) {
    char *text;
    if (!sf_sheet_label(sheet, SF_PROFILE_VERSION_LABEL, &text, error)) return false;
    long number = text ? strtol(text, NULL, 10) : 0;
    free(text);
    return number <= SF_PROFILE_VERSION ||
           sf_bad_input(error,
                        "the profile has format %ld, and this Sofrito reads up to %d; upgrade it",
                        number, SF_PROFILE_VERSION);
}

static bool read_preamble(const sf_sheet *sheet, sf_profile *profile, sf_error *error) {
    if (!check_version(sheet, error) ||
        !read_size(sheet, SF_PROFILE_WEIGHTS_LABEL, &profile->weights_bytes, error) ||
        !read_size(sheet, SF_PROFILE_REPLICA_LABEL, &profile->replica_bytes, error) ||
        !read_size(sheet, SF_PROFILE_ASSUMED_LABEL, &profile->assumed_grids, error) ||
        !sf_sheet_label(sheet, SF_PROFILE_GPU_LABEL, &profile->recorded_on, error))
        return false;
    if (profile->recorded_on) sf_name_clean(profile->recorded_on);
    return true;
}

static bool names_confined(const char *name, sf_confined_time *time) {
    size_t length = strlen(SF_CONFINED_PREFIX);
    if (strncasecmp(name, SF_CONFINED_PREFIX, length) != 0 || !isdigit((unsigned char)name[length]))
        return false;
    char *rest;
    long sms = strtol(name + length, &rest, 10);
    *time = (sf_confined_time){(int32_t)sf_min(sms, INT32_MAX),
                               strcasecmp(rest, SF_CONFINED_SUFFIX) == 0};
    return sms > 0 && (!*rest || time->beside_copy);
}

static bool find_confined_columns(reading *r, sf_error *error) {
    sf_confined_times *columns = &r->confined_columns;
    for (int i = 0; (size_t)i < r->sheet->header.count; i++) {
        sf_confined_time time;
        if (!names_confined(sf_sheet_name(r->sheet, i), &time)) continue;
        if (!sf_sheet_check_unique(r->sheet, i, error)) return false;
        if (columns->count == SF_MAX_CONFINED)
            return sf_bad_input(
                error, "more than %d columns start with " SF_CONFINED_PREFIX "; leave some out",
                SF_MAX_CONFINED);
        r->confined_at[columns->count] = i;
        columns->items[columns->count++] = time;
    }
    return true;
}

static void warn_of_unknown_columns(const reading *r, const sf_warnings *warnings) {
    for (int i = 0; (size_t)i < r->sheet->header.count; i++) {
        sf_suggestion suggestion = {.typed = sf_sheet_name(r->sheet, i)};
        bool known = !*suggestion.typed || names_confined(suggestion.typed, &(sf_confined_time){0});
        for (int c = 0; c < COLUMN_COUNT; c++) {
            known |= r->at[c] == i;
            if (c >= KIND && r->at[c] == SF_NO_COLUMN && strnlen(suggestion.typed, 100) < 100)
                sf_suggest(&suggestion, column_names[c]);
        }
        if (!known)
            sf_warn(warnings, "ignoring the column \"%.200s\"%s", suggestion.typed,
                    suggestion.text);
    }
}

static bool read_profile(sf_trace_file *file, sf_trace *trace, sf_error *error) {
    reading r = {&trace->profile, &file->sheet};
    if (!read_preamble(r.sheet, r.profile, error)) return false;
    for (int c = 0; c < COLUMN_COUNT; c++) {
        r.at[c] = c < KIND ? sf_sheet_find_time(r.sheet, column_names[c], &r.scale[c])
                           : sf_sheet_find(r.sheet, column_names[c]);
        if (!sf_sheet_check_unique(r.sheet, r.at[c], error) ||
            (c < KIND && !sf_sheet_check_one_unit(r.sheet, column_names[c], error)))
            return false;
    }
    if (!find_confined_columns(&r, error)) return false;
    warn_of_unknown_columns(&r, &trace->warnings);
    bool ok = sf_sheet_each(r.sheet, read_row, &r, error);
    free(r.block_trace_ns);
    if (ok && r.without_registers > 0)
        sf_warn(&trace->warnings, "kernels with no register count, taken as %d: %" PRId64,
                SF_ASSUMED_REGISTERS, r.without_registers);
    return ok && (r.profile->stage_count > 0 || sf_bad_input(error, "the profile has no stages"));
}

static bool knows_header(const sf_sheet *sheet, const sf_keys *keys) {
    return !keys->time_column && sf_sheet_has(sheet, "blocks") && sf_sheet_has(sheet, "threads");
}

const sf_reader sf_profile_csv_reader = {"sofrito-profile", SF_TRACE_PROFILE,
                                         .knows_header = knows_header, .read = read_profile};
