#include "gpu_backend/cuda/kernel_log.h"

#include "base/array.h"
#include "base/units.h"
#include "gpu_backend/cuda/kernel_args.h"
#include "gpu_backend/cuda/stamps.h"
#include "gpu_backend/cuda/tracer.h"

#include <stdlib.h>

// A launch that CUPTI times.
typedef struct timed {
    int64_t job, step;
    sf_cut cut;
} timed;

// A real stage, launched by itself so that its module can be told where to stamp.
typedef struct single {
    sf_gpu_slice slice;
    CUdeviceptr pointer; // its module's sf_block_stamps, or 0
} single;

// How one program is logged.
typedef struct layout {
    int64_t *stamps_before; // by stage, and one past the last
    single *singles;        // by stage, or NULL
    int32_t single_count;
} layout;

struct sf_kernel_log {
    const sf_programs *programs;
    sf_log_level level;
    sf_event_sink sink;
    int64_t zero_ns;
    sf_stamps *stamps;
    layout *layouts; // by program
    bool tracing;
    timed *timed;
    size_t timed_count, timed_capacity;
};

static bool count_stamps(sf_kernel_log *log, int32_t program, int64_t *most, sf_error *error) {
    const sf_profile *profile = log->programs->items[program].program->profile;
    int64_t *before = calloc((size_t)profile->stage_count + 1, sizeof *before);
    if (!before) return sf_no_memory(error);
    for (int32_t i = 0; i < profile->stage_count; i++)
        before[i + 1] = before[i] + sf_stage_stamps(&profile->stages[i], log->level);
    log->layouts[program].stamps_before = before;
    *most = sf_max(*most, before[profile->stage_count]);
    return true;
}

// Library kernels may have no module that the driver shows.
static CUdeviceptr find_stamp_pointer(const sf_node *node) {
    CUmodule module;
    CUdeviceptr pointer;
    bool found =
        node->kind == SF_KERNEL &&
        sf_cuda.cuFuncGetModule(&module, node->kernel.func) == CUDA_SUCCESS &&
        sf_cuda.cuModuleGetGlobal(&pointer, NULL, module, "sf_block_stamps") == CUDA_SUCCESS;
    return found ? pointer : 0;
}

// A module has one pointer, so its kernels can be stamped only while one job runs at a time.
static bool runs_alone(const sf_programs *programs) {
    for (int32_t i = 0; i < programs->count; i++)
        if (programs->items[i].replica_count > 1 ||
            programs->items[i].program->model != programs->items[0].program->model)
            return false;
    return true;
}

static bool build_singles(layout *entry, const sf_graph *graph, sf_error *error) {
    int32_t first = 0;
    while (first < graph->node_count && !find_stamp_pointer(&graph->nodes[first])) first++;
    if (first >= graph->node_count) return true;
    entry->singles = calloc((size_t)graph->node_count, sizeof *entry->singles);
    if (!entry->singles) return sf_no_memory(error);
    entry->single_count = graph->node_count;
    for (int32_t i = 0; i < graph->node_count; i++) {
        entry->singles[i].pointer = find_stamp_pointer(&graph->nodes[i]);
        if (!sf_gpu_slice_build(&entry->singles[i].slice, graph, (sf_cut){i, 1}, SF_ONE_COPY,
                                error))
            return false;
    }
    return true;
}

static bool fill(sf_kernel_log *log, const sf_kernels *kernels, sf_error *error) {
    const sf_programs *programs = log->programs;
    log->layouts = calloc((size_t)programs->count, sizeof *log->layouts);
    if (!log->layouts) return sf_no_memory(error);
    bool stamps = false, real_blocks = log->level == SF_LOG_BLOCKS && runs_alone(programs);
    int64_t most = 0;
    for (int32_t i = 0; i < programs->count; i++) {
        const sf_built_program *built = &programs->items[i];
        if (!count_stamps(log, i, &most, error) ||
            (built->captured && real_blocks &&
             !build_singles(&log->layouts[i], &built->replicas[0].graph, error)))
            return false;
        stamps |= !built->captured || log->layouts[i].singles;
    }
    return !stamps || (log->stamps = sf_stamps_open(kernels, most, error));
}

sf_kernel_log *sf_kernel_log_open(const sf_programs *programs, const sf_kernels *kernels,
                                  sf_log_level level, sf_error *error) {
    sf_kernel_log *log = calloc(1, sizeof *log);
    if (log) *log = (sf_kernel_log){.programs = programs, .level = level};
    if (log ? fill(log, kernels, error) : sf_no_memory(error)) return log;
    sf_kernel_log_close(log);
    return NULL;
}

bool sf_kernel_log_start(sf_kernel_log *log, sf_event_sink sink, int64_t *zero_ns,
                         sf_error *error) {
    if (log->programs->real_count > 0 && !(log->tracing = sf_tracer_start(error))) return false;
    if (log->stamps && !sf_stamps_align(log->stamps, error)) return false;
    log->sink = sink;
    log->zero_ns = *zero_ns = sf_clock_ns();
    if (log->stamps) sf_stamps_start(log->stamps, sink, log->zero_ns);
    return true;
}

static bool point(sf_target target, CUdeviceptr pointer, CUdeviceptr stamps, sf_error *error) {
    return SF_CU(error, cuStreamWriteValue64, target.handle, pointer, stamps, 0);
}

static bool aim_stand_ins(sf_kernel_log *log, const sf_launch *launch, sf_cut cut, sf_target target,
                          sf_error *error) {
    const sf_built_program *built = &log->programs->items[launch->program];
    CUdeviceptr cursor = sf_stand_in_cursor(&built->stand_in, launch->replica), stamps;
    if (!launch->logged) return point(target, cursor, 0, error);
    const int64_t *before = log->layouts[launch->program].stamps_before + cut.first_stage;
    if (!sf_stamps_reserve(log->stamps, before[cut.stages] - before[0], &stamps, error))
        return false;
    for (int32_t i = 0; i < cut.stages; i++) {
        sf_stamped kernel = {launch->job,
                             launch->step,
                             cut.first_stage + i,
                             .kernel_row = true,
                             .block_rows = log->level == SF_LOG_BLOCKS,
                             .count = before[i + 1] - before[i]};
        if (!sf_stamps_assign(log->stamps, kernel, error)) return false;
    }
    return point(target, cursor, stamps - (size_t)before[0] * sizeof(sf_stamp), error);
}

static bool launch_timed(sf_kernel_log *log, const sf_gpu_slice *slice, timed what,
                         sf_target target, sf_error *error) {
    if (!SF_RESERVE(log->timed, log->timed_capacity, log->timed_count + 1))
        return sf_no_memory(error);
    log->timed[log->timed_count] = what;
    return sf_tracer_launch(slice, target, log->timed_count++, error);
}

static bool launch_single(sf_kernel_log *log, const sf_launch *launch, int32_t stage,
                          sf_target target, sf_error *error) {
    const single *one = &log->layouts[launch->program].singles[stage];
    timed what = {launch->job, launch->step, {stage, 1}};
    if (!one->pointer) return launch_timed(log, &one->slice, what, target, error);
    sf_stamped kernel = {launch->job, launch->step, stage, .block_rows = true,
                         .count = sf_node_blocks(one->slice.kernel)};
    CUdeviceptr stamps;
    return sf_stamps_reserve(log->stamps, kernel.count, &stamps, error) &&
           sf_stamps_assign(log->stamps, kernel, error) &&
           point(target, one->pointer, stamps, error) &&
           launch_timed(log, &one->slice, what, target, error) &&
           point(target, one->pointer, 0, error);
}

bool sf_kernel_log_launch(sf_kernel_log *log, const sf_launch *launch, sf_target target,
                          sf_error *error) {
    const sf_built_program *built = &log->programs->items[launch->program];
    const sf_gpu_slice *slice = sf_programs_slice(log->programs, launch, target);
    sf_cut cut = built->program->cuts[launch->cut];
    if (!built->captured && !aim_stand_ins(log, launch, cut, target, error)) return false;
    if (!built->captured || !launch->logged) return sf_gpu_slice_launch(slice, target, error);
    if (!log->layouts[launch->program].singles)
        return launch_timed(log, slice, (timed){launch->job, launch->step, cut}, target, error);
    for (int32_t i = 0; i < cut.stages; i++)
        if (!launch_single(log, launch, cut.first_stage + i, target, error)) return false;
    return true;
}

static bool put_launch(const sf_kernel_log *log, const timed *what, const sf_span *spans,
                       sf_error *error) {
    for (int32_t i = 0; i < what->cut.stages; i++) {
        sf_event row = {SF_EVENT_KERNEL,
                        .kernel = {what->job, what->step, what->cut.first_stage + i,
                                   spans[i].start_ns - log->zero_ns,
                                   spans[i].end_ns - log->zero_ns}};
        if (!log->sink.put(log->sink.context, &row, error)) return false;
    }
    return true;
}

// If one of a launch's spans is missing, it cannot be told which stages the others are.
static bool put_spans(const sf_kernel_log *log, const sf_spans *spans, const sf_warnings *warnings,
                      sf_error *error) {
    size_t missed = 0, end = 0;
    for (size_t i = 0; i < log->timed_count; i++) {
        size_t first = end;
        while (end < spans->count && spans->items[end].launch == i) end++;
        if (end - first != (size_t)log->timed[i].cut.stages)
            missed++;
        else if (!put_launch(log, &log->timed[i], &spans->items[first], error))
            return false;
    }
    if (missed > 0)
        sf_warn(warnings, "CUPTI missed stages of %zu of %zu slices, which have no kernel rows",
                missed, log->timed_count);
    return true;
}

bool sf_kernel_log_finish(sf_kernel_log *log, const sf_warnings *warnings, sf_error *error) {
    sf_spans spans = {0};
    bool put =
        !log->tracing || (sf_tracer_stop(&spans, error) && put_spans(log, &spans, warnings, error));
    log->tracing = false;
    free(spans.items);
    if (log->level == SF_LOG_BLOCKS && log->programs->real_count > 0 && !runs_alone(log->programs))
        sf_warn(warnings, "real kernels have block rows only when one replica runs alone; use "
                          "`sofrito record`");
    if (log->stamps && sf_stamps_stalled_ns(log->stamps) > 0)
        sf_warn(warnings,
                "dispatch paused for %s while the GPU's log was emptied; log less, or for a "
                "shorter time",
                sf_rough_duration(sf_stamps_stalled_ns(log->stamps)).text);
    return put && (!log->stamps || sf_stamps_flush(log->stamps, error));
}

void sf_kernel_log_close(sf_kernel_log *log) {
    if (!log) return;
    sf_spans spans = {0};
    if (log->tracing && !sf_cuda.stuck) sf_tracer_stop(&spans, &(sf_error){0});
    free(spans.items);
    sf_stamps_close(log->stamps);
    for (int32_t i = 0; log->layouts && i < log->programs->count; i++) {
        layout *entry = &log->layouts[i];
        for (int32_t stage = 0; stage < entry->single_count; stage++)
            sf_gpu_slice_free(&entry->singles[stage].slice);
        free(entry->singles);
        free(entry->stamps_before);
    }
    free(log->layouts);
    free(log->timed);
    free(log);
}
