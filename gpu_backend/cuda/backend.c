// The backend's operations, on top of its parts.
#include "base/array.h"
#include "base/options.h"
#include "base/units.h"
#include "gpu_backend/cuda/ahead.h"
#include "gpu_backend/cuda/fault_watch.h"
#include "gpu_backend/cuda/kernel_log.h"
#include "gpu_backend/cuda/payload.h"
#include "gpu_backend/cuda/profile.h"
#include "gpu_backend/cuda/tracer.h"
#include "gpu_backend/gpu.h"

#include <stdlib.h>
#include <time.h>

// `wait` returns this often. If nothing completes for as long, it asks the driver why.
#define PATIENCE_NS (50 * SF_MS)
// A sleep may overrun, so the end of a wait is spent awake.
#define AWAKE_NS (5 * SF_MS)
// How long a run that is cut short waits for its slices in flight.
#define DRAIN_NS (2 * SF_SECOND)

typedef struct gpu {
    sf_backend base;
    sf_gpu_choices choices;
    sf_cuda_card card;
    sf_kernels kernels;
    sf_sources sources;
    sf_nvml *nvml;               // or NULL
    sf_fault_watch *fault_watch; // or NULL

    // One run's.
    sf_programs programs;
    sf_gpu_streams streams;
    sf_ahead *ahead;           // or NULL
    sf_kernel_log *kernel_log; // or NULL
    int other_processes;
    bool slowed_by_cupti;
    int64_t zero_ns;
    int64_t progress_ns; // when a slice last completed, or the GPU ceased to be idle
    int64_t checked_ns;  // when the driver last said that all is well
} gpu;

static gpu *gpu_of(sf_backend *backend) {
    return SF_OWNER(backend, gpu, base);
}

static bool enter(sf_error *error) {
    return SF_CU(error, cuCtxSetCurrent, sf_cuda.context);
}

static void sleep_for(int64_t ns) {
    nanosleep(&(struct timespec){.tv_nsec = ns}, NULL);
}

// Gives up on the GPU if it is still busy after DRAIN_NS. It does wait for the driver's answers.
static bool drain(gpu *g, const sf_warnings *warnings, sf_error *error) {
    sf_fault_watch_set(g->fault_watch, NULL);
    if (g->ahead) sf_ahead_finish(g->ahead, warnings);
    int64_t until_ns = sf_clock_ns() + DRAIN_NS;
    while (!sf_cuda.stuck) {
        bool idle;
        if (!sf_gpu_streams_query(&g->streams, &idle, error)) return false;
        if (idle) break;
        sf_cuda.stuck = sf_clock_ns() > until_ns;
        sleep_for(100 * SF_US);
    }
    return true;
}

static void discard_run(gpu *g) {
    drain(g, NULL, &(sf_error){0});
    sf_kernel_log_close(g->kernel_log);
    sf_ahead_close(g->ahead);
    g->kernel_log = NULL;
    g->ahead = NULL;
    sf_programs_free(&g->programs);
    sf_gpu_streams_close(&g->streams);
}

static bool build_programs(gpu *g, const sf_plan *plan, sf_error *error) {
    sf_placement *placements = calloc((size_t)plan->partition_count + 1, sizeof *placements);
    if (!placements) return sf_no_memory(error);
    int32_t copies = g->choices.graph_per_priority ? SF_MOST_COPIES : 1;
    for (int32_t i = 0; i < plan->stream_group_count; i++) {
        const sf_stream_group *group = &plan->stream_groups[i];
        sf_placement *placement = &placements[group->partition];
        placement->green = sf_greens_at(&g->streams.greens, group->partition);
        if (group->count > 0 && placement->count < copies)
            placement->streams[placement->count++] = g->streams.items[group->first].target.handle;
    }
    bool built = sf_programs_build(&g->programs, plan, &g->sources, placements, error);
    free(placements);
    return built;
}

static bool prepare(sf_backend *backend, const sf_plan *plan, sf_error *error) {
    gpu *g = gpu_of(backend);
    if (!enter(error)) return false;
    discard_run(g);
    if (sf_cuda.stuck)
        return sf_fail(error, "an earlier run's work is still on the GPU; start a new process");
    bool logs_kernels = plan->log_level >= SF_LOG_KERNELS;
    if (g->choices.ahead && logs_kernels)
        return sf_bad_input(error, "gpu.ahead=yes cannot log kernels or blocks; use --log slices");
    g->slowed_by_cupti = !logs_kernels && !sf_tracer_detach();
    if (!sf_gpu_streams_open(&g->streams, plan, &g->card, g->choices.signal, error) ||
        !build_programs(g, plan, error) ||
        (g->choices.ahead && !(g->ahead = sf_ahead_open(&g->programs, &g->streams, error))) ||
        (logs_kernels &&
         !(g->kernel_log = sf_kernel_log_open(&g->programs, &g->kernels, plan->log_level, error))))
        return false;
    int32_t real = g->programs.real_count;
    backend->execution = real == 0 ? "stand-in" : real == g->programs.count ? "real" : "mixed";
    return sf_cuda_synchronize(error);
}

static bool start(sf_backend *backend, sf_event_sink sink, sf_error *error) {
    gpu *g = gpu_of(backend);
    g->other_processes = sf_nvml_other_processes(g->nvml);
    sf_fault_watch_set(g->fault_watch, &g->streams);
    if (!enter(error)) return false;
    g->zero_ns = sf_clock_ns();
    return !g->kernel_log || sf_kernel_log_start(g->kernel_log, sink, &g->zero_ns, error);
}

static int64_t now_ns(sf_backend *backend) {
    return sf_clock_ns() - gpu_of(backend)->zero_ns;
}

static bool launch_slice(gpu *g, const sf_launch *launch, sf_target target, sf_error *error) {
    if (g->kernel_log) return sf_kernel_log_launch(g->kernel_log, launch, target, error);
    return sf_gpu_slice_launch(sf_programs_slice(&g->programs, launch, target), target, error);
}

// A write after a launch holds its hardware queue until the launch ends. A lone stand-in needs
// none.
static bool launch_signalling_itself(gpu *g, const sf_launch *launch, sf_gpu_stream *stream,
                                     sf_error *error) {
    const sf_built_program *built = &g->programs.items[launch->program];
    sf_own_signal *signal = sf_stand_in_signal(&built->stand_in, launch->replica,
                                               built->program->cuts[launch->cut].first_stage);
    *signal = sf_gpu_streams_lend_mark(&g->streams, stream);
    bool launched = launch_slice(g, launch, stream->target, error);
    *signal = (sf_own_signal){0};
    return launched;
}

static bool enqueue(gpu *g, const sf_launch *launch, sf_error *error) {
    const sf_built_program *built = &g->programs.items[launch->program];
    sf_gpu_stream *stream = &g->streams.items[launch->stream];
    int64_t cut_ns = built->cut_ns[launch->cut], estimate_ns = sf_max(cut_ns, launch->duration_ns);
    bool flags = g->choices.signal == SF_SIGNAL_FLAG, launched = false;
    if (g->ahead && !sf_ahead_claim(g->ahead, launch, stream, &launched, error)) return false;
    if (launched && !(launch->last && sf_has_payloads(launch)))
        return sf_gpu_streams_watch(&g->streams, stream, launch->ticket, estimate_ns, stream->mark,
                                    error);

    if (built->stand_in.stretch && launch->first &&
        !sf_stand_in_stretch(&built->stand_in, built->program->cuts[launch->cut], cut_ns,
                             launch->duration_ns, stream->target.handle, error))
        return false;
    bool quiet = launch->quiet && flags && !g->ahead;
    if (flags && !launched && !quiet && !built->captured &&
        sf_programs_slice(&g->programs, launch, stream->target)->kernel)
        return launch_signalling_itself(g, launch, stream, error) &&
               sf_gpu_streams_watch(&g->streams, stream, launch->ticket, estimate_ns, stream->mark,
                                    error);

    if (!launched &&
        !(sf_payloads_copy_in(&g->kernels, built, launch, stream->target.handle, error) &&
          launch_slice(g, launch, stream->target, error)))
        return false;
    if (quiet)
        return sf_gpu_streams_watch(&g->streams, stream, launch->ticket, estimate_ns,
                                    stream->mark + 1, error);
    return sf_payloads_copy_out(&g->kernels, built, launch, stream->target.handle, error) &&
           sf_gpu_streams_signal(&g->streams, stream, launch->ticket, estimate_ns, error);
}

static bool launch(sf_backend *backend, const sf_launch *launch, sf_error *error) {
    gpu *g = gpu_of(backend);
    bool was_idle = g->streams.flight_count == 0;
    if (!enter(error) || !enqueue(g, launch, error))
        return sf_fail_at(error, "model \"%s\", job %lld",
                          g->programs.items[launch->program].program->model_name,
                          (long long)launch->job);
    if (was_idle) g->progress_ns = sf_clock_ns();
    return true;
}

static bool flush(sf_backend *backend, int32_t stream, sf_error *error) {
    sf_gpu_streams *streams = &gpu_of(backend)->streams;
    return enter(error) && sf_gpu_streams_flush(streams, &streams->items[stream], error);
}

static bool abandon(sf_backend *backend, int32_t program, int32_t replica, sf_error *error) {
    (void)error;
    gpu *g = gpu_of(backend);
    if (g->ahead) sf_ahead_abandon(g->ahead, program, replica);
    return true;
}

// Even one after another, and at half speed, the slices in flight would be done by now.
static bool is_overdue(const gpu *g, int64_t quiet_ns) {
    return (quiet_ns - g->choices.watchdog_ns) / 2 > g->streams.flight_ns;
}

static bool check_health(gpu *g, int64_t clock_ns, sf_error *error) {
    if (clock_ns - sf_max(g->progress_ns, g->checked_ns) < PATIENCE_NS) return true;
    g->checked_ns = clock_ns;
    bool idle;
    if (!sf_fault_watch_query(g->fault_watch, &g->streams, &idle, error))
        return sf_fail(error, "a kernel failed on the GPU: %s; compute-sanitizer can find which",
                       error->message);
    int64_t quiet_ns = clock_ns - g->progress_ns;
    if (!is_overdue(g, quiet_ns)) return true;
    if (idle)
        return sf_fail(error,
                       "the GPU is idle, but %d slices never signalled; try --set gpu.signal=event",
                       g->streams.flight_count);
    sf_cuda.stuck = true;
    return sf_fail(error,
                   "the GPU has completed nothing for %s, with %s of work in flight; look for a "
                   "kernel that never ends, or wait longer with --set gpu.watchdog=60s",
                   sf_rough_duration(quiet_ns).text, sf_rough_duration(g->streams.flight_ns).text);
}

static bool wait(sf_backend *backend, int64_t until_ns, const int32_t **tickets, int32_t *count,
                 sf_error *error) {
    gpu *g = gpu_of(backend);
    if (!enter(error)) return false;
    int64_t return_ns = sf_min(until_ns, now_ns(backend) + PATIENCE_NS);
    *tickets = g->streams.completed;
    for (;;) {
        int64_t time_ns = now_ns(backend), clock_ns = g->zero_ns + time_ns;
        if (!sf_gpu_streams_poll(&g->streams, count, error)) return false;
        if (*count > 0) {
            g->progress_ns = clock_ns;
            return true;
        }
        bool busy = g->streams.flight_count > 0;
        if (busy && !check_health(g, clock_ns, error)) return false;
        if (g->ahead && !sf_ahead_tend(g->ahead, clock_ns, error)) return false;
        if (time_ns >= return_ns) return true;
        if (!busy && until_ns - time_ns > AWAKE_NS)
            sleep_for(sf_min(until_ns - AWAKE_NS, return_ns) - time_ns);
    }
}

static bool finish(sf_backend *backend, const sf_warnings *warnings, sf_error *error) {
    gpu *g = gpu_of(backend);
    if (!enter(error) || !drain(g, warnings, error)) return false;
    if (sf_cuda.stuck) {
        sf_warn(warnings, "work is still on the GPU, and ends with this process");
        return true;
    }
    int others = (int)sf_max(g->other_processes, sf_nvml_other_processes(g->nvml));
    if (others > 0)
        sf_warn(warnings,
                "%d other process%s had the GPU open, and may have slowed this run; see nvidia-smi",
                others, others == 1 ? "" : "es");
    if (g->slowed_by_cupti)
        sf_warn(warnings,
                "CUPTI stayed attached, and may have slowed launches; it is detached only "
                "from CUDA 12.6 on, and if no profiler has run in this process");
    return !g->kernel_log || sf_kernel_log_finish(g->kernel_log, warnings, error);
}

static void close_backend(sf_backend *backend) {
    gpu *g = gpu_of(backend);
    enter(&(sf_error){0});
    discard_run(g);
    if (!sf_cuda.stuck) sf_tracer_detach();
    sf_fault_watch_close(g->fault_watch);
    sf_nvml_close(g->nvml);
    sf_kernels_close(&g->kernels);
    free(g->sources.captures);
    free(g);
}

static const sf_backend_ops ops = {prepare, start,         now_ns, launch, wait,
                                   finish,  close_backend, flush,  abandon};

static bool choose(const sf_gpu_choices *given, sf_gpu_choices *choices, sf_error *error) {
    if (!given) return sf_options_reset(sf_gpu_options, choices, error);
    *choices = *given;
    return !choices->ahead || choices->signal == SF_SIGNAL_FLAG ||
           sf_bad_input(error, "gpu.ahead=yes needs gpu.signal=flag");
}

sf_backend *sf_gpu_open(const sf_gpu_config *config, const sf_warnings *warnings, sf_error *error) {
    sf_gpu_choices choices;
    if (!choose(config->choices, &choices, error) || !sf_cuda_start(config->connections, error))
        return NULL;
    gpu *g = calloc(1, sizeof *g);
    if (!g) {
        sf_no_memory(error);
        return NULL;
    }
    g->base = (sf_backend){.ops = &ops, .live = true, .execution = "stand-in", .gpu = g->card.name};
    g->choices = choices;
    g->sources = (sf_sources){.device = config->device, .kernels = &g->kernels};
    if (!sf_cuda_card_read(&g->card, error) || !sf_kernels_open(&g->kernels, &g->card, error)) {
        close_backend(&g->base);
        return NULL;
    }
    g->nvml = sf_nvml_open(g->card.bus_id);
    g->fault_watch = sf_fault_watch_open(g->nvml);
    sf_cuda_card_compare(&g->card, config->device, warnings);
    if (sf_cuda.connections != config->connections)
        sf_warn(warnings,
                "CUDA has %d hardware queues, not %d; set CUDA_DEVICE_MAX_CONNECTIONS (32 at most) "
                "before anything in the process uses CUDA",
                sf_cuda.connections, config->connections);
    return &g->base;
}

bool sf_gpu_profile(sf_backend *backend, void *graph, sf_profile *profile, sf_error *error) {
    bool confined = !backend || backend->ops != &ops || gpu_of(backend)->choices.time_confined;
    return sf_graph_profile(graph, confined, profile, error);
}

bool sf_gpu_supply(sf_backend *backend, const sf_gpu_capture *capture, sf_error *error) {
    if (backend->ops != &ops) return sf_bad_input(error, "real models need --backend gpu");
    sf_sources *sources = &gpu_of(backend)->sources;
    sf_gpu_capture *place = sf_sources_find(sources, capture->model, capture->profile_index);
    if (!place) {
        if (!SF_RESERVE(sources->captures, sources->capture_capacity, sources->capture_count + 1))
            return sf_no_memory(error);
        place = &sources->captures[sources->capture_count++];
    }
    *place = *capture;
    return true;
}
