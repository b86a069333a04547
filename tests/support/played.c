#include "tests/support/played.h"

#include "base/array.h"
#include "sim/sim.h"
#include "tests/support/test.h"

static bool keep(void *context, const sf_event *event, sf_error *error) {
    (void)error;
    played *run = context;
    if (event->kind == SF_EVENT_JOB) {
        require(SF_RESERVE(run->jobs, run->job_capacity, run->job_count + 1));
        run->jobs[run->job_count++] = event->job;
    } else if (event->kind == SF_EVENT_SLICE) {
        require(SF_RESERVE(run->slices, run->slice_capacity, run->slice_count + 1));
        run->slices[run->slice_count++] = event->slice;
    } else if (event->kind == SF_EVENT_KERNEL) {
        require(SF_RESERVE(run->kernels, run->kernel_capacity, run->kernel_count + 1));
        run->kernels[run->kernel_count++] = event->kernel;
    } else if (event->kind == SF_EVENT_COUNTER) {
        run->counter_count++;
    }
    return true;
}

static int order(int64_t a, int64_t b) {
    return (a > b) - (a < b);
}

static int by_job(const void *a, const void *b) {
    return order(((const sf_job_row *)a)->job, ((const sf_job_row *)b)->job);
}

static int by_dispatch(const void *first, const void *second) {
    const sf_slice_row *a = first, *b = second;
    return a->dispatch_ns != b->dispatch_ns ? order(a->dispatch_ns, b->dispatch_ns)
           : a->job != b->job               ? order(a->job, b->job)
           : a->step != b->step             ? order(a->step, b->step)
                                            : order(a->first_stage, b->first_stage);
}

played play_driven(const char *text, const char *policy, const char *device, play_driver *drive,
                   void *context) {
    played run = {0};
    sf_error error;
    require_ok(
        sf_workload_load(scratch_file("played.ini", text), NULL, &run.workload, NULL, &error),
        error);
    require_ok(sf_device_load(device, &run.device, &error), error);
    require_ok(sf_workload_place_partitions(&run.workload, &run.device, NULL, &error), error);
    sf_spec *spec = sf_spec_open(policy, &error);
    require_ok(spec, error);
    sf_backend *sim =
        sf_sim_open(&(sf_sim_config){.device = &run.device, .connections = 32}, &error);
    require_ok(sim, error);
    sf_dispatcher_config config = {run.workload.models,
                                   run.workload.model_count,
                                   &run.device,
                                   spec,
                                   sim,
                                   {SF_LOG_KERNELS, 0, SF_NEVER},
                                   run.workload.partitions,
                                   run.workload.partition_count};
    sf_dispatcher *dispatcher = sf_dispatcher_open(&config, &error);
    require_ok(dispatcher, error);
    sf_arrivals *arrivals = sf_arrivals_open(&run.workload, &error);
    require_ok(arrivals, error);

    require_ok(drive(context, dispatcher, arrivals, (sf_event_sink){keep, &run}, &error), error);
    sf_arrivals_close(arrivals);
    sf_dispatcher_close(dispatcher);
    sim->ops->close(sim);
    sf_spec_close(spec);
    require(run.jobs && run.slices);
    qsort(run.jobs, run.job_count, sizeof *run.jobs, by_job);
    qsort(run.slices, run.slice_count, sizeof *run.slices, by_dispatch);
    return run;
}

static bool drive_plainly(void *list, sf_dispatcher *dispatcher, sf_arrivals *arrivals,
                          sf_event_sink sink, sf_error *error) {
    return list ? sf_loop_run_list(dispatcher, *(sf_job_list *)list, sink, NULL, error)
                : sf_play(dispatcher, arrivals, sink, NULL, NULL, error);
}

played play_workload(const char *text, const char *spec, const char *device) {
    return play_driven(text, spec, device, drive_plainly, NULL);
}

played play_arrivals(const char *models, const sf_arrival *arrivals, size_t count,
                     const char *spec) {
    char *text = sf_format("[workload]\narrivals = uniform\nrate = 1\njobs = 1\n%s", models);
    require(text);
    played run = play_driven(text, spec, "ideal", drive_plainly, &(sf_job_list){arrivals, count});
    free(text);
    return run;
}

double mean_latency_ns(const played *run, int32_t model) {
    double sum_ns = 0, count = 0;
    for (const sf_job_row *job = run->jobs; job < run->jobs + run->job_count; job++) {
        if (job->outcome != SF_OUTCOME_DONE || (model >= 0 && job->model != model)) continue;
        sum_ns += (double)(job->finish_ns - job->arrival_ns);
        count++;
    }
    require(count > 0);
    return sum_ns / count;
}

void played_free(played *run) {
    sf_workload_free(&run->workload);
    sf_device_free(&run->device);
    free(run->jobs);
    free(run->slices);
    free(run->kernels);
}
