#include "cli/inspect.h"

#include "analysis/json.h"
#include "analysis/report/table.h"
#include "base/units.h"
#include "traces/summary.h"
#include "traces/text/names.h"
#include "traces/timeline/choice.h"
#include "traces/timeline/families.h"

#include <inttypes.h>
#include <math.h>

_Static_assert((int)SF_TOP_KERNELS == SF_INSPECT_ROWS, "print_table counts the rows left out");

typedef struct findings {
    const sf_trace *trace;
    sf_trace_summary summary;
    sf_families families;
    sf_choice job; // has no stages for a profile, or where there are no kernels
} findings;

static const char *gpu_name(const findings *found, int64_t gpu) {
    return found->trace->kind == SF_TRACE_PROFILE
               ? found->trace->profile.recorded_on
               : sf_timeline_gpu_name(&found->trace->timeline, gpu);
}

static const char *family_name(const findings *found, uint32_t i) {
    return sf_family_name(&found->trace->timeline, &found->families, &found->families.items[i]);
}

static void put_totals(sf_json *json, const sf_totals *totals) {
    sf_json_integer(json, "kernels", totals->kernels);
    sf_json_integer(json, "kernel_ns", totals->kernel_ns);
    sf_json_integer(json, "blocks", totals->blocks);
    sf_json_integer(json, "copies", totals->copies);
    sf_json_integer(json, "memsets", totals->memsets);
}

static void put_job(sf_json *json, const sf_choice *job) {
    sf_json_object(json, "job");
    sf_json_integer(json, "gpu", job->gpu);
    sf_json_integer(json, "iteration", job->iteration ? job->iteration : 1);
    sf_json_integer(json, "iterations", job->iteration ? job->split.count : 1);
    sf_json_text(json, "range", job->marker);
    sf_json_integer(json, "stages", (int64_t)job->stages);
    sf_json_integer(json, "kernels", (int64_t)job->kernels);
    sf_json_integer(json, "duration_ns", job->duration_ns);
    sf_json_object_end(json);
}

static void put_lists(sf_json *json, const findings *found) {
    const sf_trace_summary *summary = &found->summary;
    sf_json_array(json, "by_stream");
    for (const sf_stream_totals *s = summary->streams; s < summary->streams + summary->stream_count;
         s++) {
        sf_json_object(json, NULL);
        sf_json_integer(json, "gpu", s->stream.gpu);
        sf_json_text(json, "gpu_name", gpu_name(found, s->stream.gpu));
        sf_json_integer(json, "process", s->stream.process);
        sf_json_integer(json, "stream", s->stream.number);
        put_totals(json, &s->totals);
        sf_json_object_end(json);
    }
    sf_json_array_end(json);
    sf_json_array(json, "top_kernels");
    for (size_t i = 0; i < summary->name_count && i < SF_TOP_KERNELS; i++) {
        sf_json_object(json, NULL);
        sf_json_text(json, "name", summary->top[i].name);
        sf_json_integer(json, "count", summary->top[i].count);
        sf_json_integer(json, "total_ns", summary->top[i].total_ns);
        sf_json_object_end(json);
    }
    sf_json_array_end(json);
    sf_json_object(json, "ranges");
    for (uint32_t i = 0; i < found->families.count; i++)
        sf_json_integer(json, family_name(found, i), (int64_t)found->families.items[i].count);
    sf_json_object_end(json);
}

static bool print_json(const findings *found, sf_error *error) {
    const sf_trace_summary *summary = &found->summary;
    sf_json json = sf_json_begin(stdout, true);
    sf_json_object(&json, NULL);
    sf_json_text(&json, "format", found->trace->format);
    put_totals(&json, &summary->totals);
    sf_json_integer(&json, "streams", summary->streams_with_kernels);
    sf_json_integer(&json, "devices", summary->gpus_with_kernels);
    sf_json_integer(&json, "kernels_without_grid", summary->without_grid);
    sf_json_integer(&json, "span_ns", summary->span_ns);
    if (found->job.stages > 0) put_job(&json, &found->job);
    put_lists(&json, found);
    sf_json_object_end(&json);
    return sf_json_end(&json, error);
}

static bool print_table(sf_table *table, size_t rows, sf_error *error) {
    if (rows == 0) return sf_table_free(table), true;
    putchar('\n');
    if (!sf_table_print(table, stdout, error)) return false;
    if (rows > SF_INSPECT_ROWS) printf("and %zu more\n", rows - SF_INSPECT_ROWS);
    return true;
}

static bool print_streams(const findings *found, sf_error *error) {
    static const char *const headings[] = {"gpu",  "process", "stream",  "kernels",
                                           "time", "copies",  "memsets", NULL};
    sf_table table = {0};
    for (const char *const *heading = headings; *heading; heading++)
        sf_table_column(&table, *heading, SF_RIGHT);
    sf_table_column(&table, "on", SF_LEFT);
    for (size_t i = 0; i < found->summary.stream_count && i < SF_INSPECT_ROWS; i++) {
        const sf_stream_totals *each = &found->summary.streams[i];
        const char *name = gpu_name(found, each->stream.gpu);
        sf_table_cell(&table, "%" PRId64, each->stream.gpu);
        sf_table_cell(&table, "%" PRId64, each->stream.process);
        sf_table_cell(&table, "%" PRId64, each->stream.number);
        sf_table_cell(&table, "%" PRId64, each->totals.kernels);
        sf_table_cell(&table, "%s", sf_rough_duration(each->totals.kernel_ns).text);
        sf_table_cell(&table, "%" PRId64, each->totals.copies);
        sf_table_cell(&table, "%" PRId64, each->totals.memsets);
        sf_table_cell(&table, "%s", name ? name : "-");
    }
    return print_table(&table, found->summary.stream_count, error);
}

static bool print_ranges(const findings *found, sf_error *error) {
    sf_table table = {0};
    sf_table_column(&table, "count", SF_RIGHT);
    sf_table_column(&table, "each", SF_RIGHT);
    sf_table_column(&table, "range", SF_LEFT);
    for (uint32_t i = 0; i < found->families.count && i < SF_INSPECT_ROWS; i++) {
        const sf_family *family = &found->families.items[i];
        double mean_ns = family->total_ns / (double)family->count;
        sf_table_cell(&table, "%zu", family->count);
        sf_table_cell(&table, "%s", sf_rough_duration((int64_t)fmin(mean_ns, 0x1p62)).text);
        if (!sf_family_varies(&found->trace->timeline, family))
            sf_table_cell(&table, "%.200s", family_name(found, i));
        else
            sf_table_cell(&table, "%.200s .. %.200s",
                          sf_label_at(&found->trace->timeline, family->first_label),
                          sf_label_at(&found->trace->timeline, family->last_label));
    }
    return print_table(&table, found->families.count, error);
}

static bool print_kernels(const sf_trace_summary *summary, sf_error *error) {
    sf_table table = {0};
    sf_table_column(&table, "count", SF_RIGHT);
    sf_table_column(&table, "time", SF_RIGHT);
    sf_table_column(&table, "%", SF_RIGHT);
    sf_table_column(&table, "kernel", SF_LEFT);
    for (size_t i = 0; i < summary->name_count && i < SF_TOP_KERNELS; i++) {
        const sf_kernel_totals *kernel = &summary->top[i];
        char name[76];
        sf_name_shorten(kernel->name, name, sizeof name);
        sf_table_cell(&table, "%" PRId64, kernel->count);
        sf_table_cell(&table, "%s", sf_rough_duration(kernel->total_ns).text);
        sf_table_real(&table, 100 * (double)kernel->total_ns / (double)summary->totals.kernel_ns,
                      1);
        sf_table_cell(&table, "%s", name);
    }
    return print_table(&table, summary->name_count, error);
}

static void print_job(const sf_choice *job) {
    char taken[200];
    sf_choice_describe(job, taken, sizeof taken);
    printf("job       %s\n          %zu stages (%zu kernels), %s on GPU %" PRId64 "\n", taken,
           job->stages, job->kernels, sf_rough_duration(job->duration_ns).text, job->gpu);
    if (job->repeat.is_doubtful && job->iteration == 0)
        printf("          %zu of them repeat %zu times, like layers; --iteration typical takes "
               "one repeat\n",
               job->repeat.period, job->repeat.count);
}

static bool print_text(const findings *found, sf_error *error) {
    const sf_trace_summary *summary = &found->summary;
    const sf_totals *totals = &summary->totals;
    printf("format    %s\n", found->trace->format);
    printf("kernels   %" PRId64 ", %s in all\n", totals->kernels,
           sf_rough_duration(totals->kernel_ns).text);
    printf("blocks    %" PRId64, totals->blocks);
    if (summary->without_grid > 0)
        printf("; kernels with no grid: %" PRId64, summary->without_grid);
    printf("\ncopies    %" PRId64 "\nmemsets   %" PRId64 "\n", totals->copies, totals->memsets);
    printf("span      %s\n", sf_rough_duration(summary->span_ns).text);
    if (found->job.stages > 0) print_job(&found->job);
    return print_streams(found, error) && print_ranges(found, error) &&
           print_kernels(summary, error);
}

static bool find_job(findings *found, sf_error *error) {
    const sf_trace *trace = found->trace;
    if (trace->kind == SF_TRACE_PROFILE) return true;
    if (found->summary.totals.kernels == 0) {
        sf_warn(&trace->warnings, "%s", sf_timeline_no_kernels(&trace->timeline));
        return true;
    }
    if (!sf_choose(&trace->timeline, &trace->keys, &found->job, error))
        return sf_fail_at(error, "%s", trace->query.path);
    sf_choice_warn(&found->job, &trace->warnings);
    return true;
}

bool sf_inspect_stages(const sf_trace *trace, bool as_json, sf_error *error) {
    findings found = {trace};
    bool ok = sf_trace_summarize(trace, &found.summary, error) &&
              sf_families_find(&trace->timeline, &found.families, error) &&
              find_job(&found, error) && (as_json ? print_json : print_text)(&found, error);
    sf_trace_summary_free(&found.summary);
    sf_families_free(&found.families);
    sf_choice_free(&found.job);
    return ok;
}
