#include "analysis/plot/job_bars.h"
#include "base/array.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_JOBS = 240 };

static int64_t latency_of(const sf_job_row *job) {
    return job->finish_ns - job->arrival_ns;
}

// NULL if no job was done.
static const sf_summary *run_of_slowest_job(const sf_groups *groups) {
    const sf_summary *worst = NULL;
    for (size_t i = 0; i < groups->count; i++) {
        for (size_t k = 0; k < groups->items[i].count; k++) {
            const sf_summary *each = groups->items[i].runs[k];
            if (each->all.done &&
                (!worst || latency_of(&each->slowest) > latency_of(&worst->slowest)))
                worst = each;
        }
    }
    return worst;
}

static size_t add_panel(const sf_plot *plot, const sf_summary *summary, sf_figure *figure) {
    const sf_stored_run *run = &summary->run;
    char title[400];
    snprintf(title, sizeof title, "run %lld, %.100s", (long long)run->id,
             sf_short_spec(plot->groups, run));
    for (size_t i = 0; i < run->varied.count; i++) {
        const sf_setting *each = &run->varied.items[i];
        sf_short_text room;
        size_t used = strlen(title);
        if (!sf_is_seed_key(each->key))
            snprintf(title + used, sizeof title - used, " %s=%s", each->key,
                     sf_brief_value(each->value, &room));
    }
    size_t used = strlen(title);
    if (summary->gpus)
        snprintf(title + used, sizeof title - used, ", GPU %d", summary->slowest.gpu_index);
    used = strlen(title);
    snprintf(title + used, sizeof title - used, ": job %lld took %s",
             (long long)summary->slowest.job,
             sf_rough_duration(latency_of(&summary->slowest)).text);
    return sf_figure_panel(figure, title);
}

static bool make(const sf_plot *plot, sf_figure *figure, sf_error *error) {
    const sf_summary *summary = run_of_slowest_job(plot->groups);
    if (!summary) return true;
    const sf_job_row *job = &summary->slowest;
    int64_t margin_ns = latency_of(job) / 4 + 1;
    sf_job_bars bars = {&summary->run,
                        {sf_max(job->arrival_ns - margin_ns, 0), job->finish_ns + margin_ns},
                        MOST_JOBS,
                        job->job,
                        job->gpu_index};
    figure->x = (sf_axis){"time (ms)", .low = (double)bars.window.from_ns / 1e6,
                          .high = (double)bars.window.until_ns / 1e6};
    figure->y = (sf_axis){"jobs, pale until they start", .high = 1};
    sf_figure_tic(figure, &figure->y, 0, "");
    figure->width_in = 6.2;
    figure->height_in = 3;
    bool ok = sf_job_bars_read(&bars, plot->database, error) &&
              sf_job_bars_draw(&bars, &(sf_job_colours){&summary->run},
                               add_panel(plot, summary, figure), 0.01, 1, figure, error);
    if (bars.stride > 1)
        snprintf(figure->y.label, sizeof figure->y.label, "1 job in %lld, pale until it starts",
                 (long long)bars.stride);
    free(bars.items);
    return ok;
}

const sf_plot_kind sf_plot_slowest = {"slowest", "the jobs around the slowest one, over time",
                                      make};
