#include "analysis/report/gpus.h"

#include "analysis/fleet.h"
#include "analysis/memory.h"
#include "base/units.h"

#include <math.h>
#include <string.h>

static void add_models_cell(sf_table *table, const sf_stored_run *run, int32_t gpu_index) {
    enum { ROOM = 60 };
    char names[ROOM + 8] = "";
    int32_t held = 0;
    for (int32_t i = 0; i < run->model_count; i++) {
        if (!sf_gpu_holds(run, gpu_index, i)) continue;
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", held++ ? ", " : "",
                 run->models[i].name);
    }
    if (held > 1 && held == run->model_count)
        sf_table_cell(table, "all");
    else if (strlen(names) > ROOM)
        sf_table_cell(table, "%d of them", held);
    else
        sf_table_cell(table, "%s", held ? names : "none");
}

void sf_report_gpus(const sf_summary *summary, sf_table *table) {
    const sf_stored_run *run = &summary->run;
    sf_time_unit unit = sf_time_unit_for(summary->all.latency_ns.mean);
    sf_table_column(table, "GPU", SF_LEFT);
    sf_table_column(table, "models", SF_LEFT);
    sf_table_columns(table, true, SF_HEADINGS("jobs", "jobs/s"));
    sf_table_time_column(table, "mean", unit);
    sf_table_time_column(table, "p99", unit);
    sf_table_columns(table, true, SF_HEADINGS("busy %", "memory"));
    sf_gpu_span span = sf_gpus_of(run);
    for (int32_t i = 0; i < span.count; i++) {
        const sf_job_stats *stats = &summary->gpus[i];
        double bytes = sf_memory_on(run, span.first + i);
        sf_table_cell(table, "%d", span.first + i);
        add_models_cell(table, run, span.first + i);
        sf_table_real(table, (double)stats->jobs, 0);
        sf_table_amount(table, stats->throughput);
        sf_table_amount(table, stats->latency_ns.mean / unit.ns);
        sf_table_amount(table, stats->latency_ns.p99 / unit.ns);
        sf_table_real(table, 100 * stats->gpu_busy, 1);
        sf_table_cell(table, "%s", bytes > 0 ? sf_rough_bytes(bytes).text : "-");
    }
}

void sf_report_gpu_members(sf_json *json, const sf_summary *summary,
                           void (*put_stats)(sf_json *, const sf_job_stats *)) {
    const sf_stored_run *run = &summary->run;
    sf_gpu_span span = sf_gpus_of(run);
    sf_json_array(json, "gpus");
    for (int32_t i = 0; i < span.count; i++) {
        double bytes = sf_memory_on(run, span.first + i);
        sf_json_object(json, NULL);
        sf_json_integer(json, "gpu_index", span.first + i);
        sf_json_array(json, "models");
        for (int32_t model = 0; model < run->model_count; model++)
            if (sf_gpu_holds(run, span.first + i, model))
                sf_json_text(json, NULL, run->models[model].name);
        sf_json_array_end(json);
        sf_json_real(json, "memory_bytes", bytes > 0 ? bytes : NAN);
        put_stats(json, &summary->gpus[i]);
        sf_json_object_end(json);
    }
    sf_json_array_end(json);
}
