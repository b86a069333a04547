// A block trace in the layout of `replay`. Each scenario is a range, laid after the one before.
#include "traces/readers/reader.h"

#include "base/array.h"
#include "traces/block_trace.h"

static bool add_scenario(const sf_scenario *scenario, sf_timeline *timeline, int64_t *origin_ns,
                         sf_error *error) {
    int64_t end_ns = *origin_ns;
    for (size_t i = 0; i < scenario->kernel_count; i++) {
        const sf_traced_kernel *kernel = &scenario->kernels[i];
        const sf_stage *stage = &kernel->stage;
        sf_record record = {SF_KERNEL, scenario->name, *origin_ns + kernel->start_ns,
                            kernel->end_ns - kernel->start_ns, .stream.number = kernel->stream};
        record.geometry =
            (sf_geometry){stage->blocks, stage->threads, stage->registers, stage->shared_bytes};
        if (!sf_timeline_add(timeline, &record, error)) return false;
        end_ns = sf_max(end_ns, record.start_ns + record.duration_ns);
    }
    sf_range range = {*origin_ns, end_ns, .on_gpu = true};
    *origin_ns = end_ns + 1;
    return sf_timeline_add_range(timeline, scenario->name, range, error);
}

static bool read_blocks(sf_trace_file *file, sf_trace *trace, sf_error *error) {
    sf_block_trace blocks;
    if (!sf_trace_file_check_reopens(file, error) ||
        !sf_block_trace_read(file->path, &blocks, error))
        return false;
    bool ok = true;
    int64_t origin_ns = 1;
    for (size_t i = 0; ok && i < blocks.scenario_count; i++)
        ok = add_scenario(&blocks.scenarios[i], &trace->timeline, &origin_ns, error);
    sf_block_trace_free(&blocks);
    return ok;
}

static bool knows_header(const sf_sheet *sheet, const sf_keys *keys) {
    return !keys->time_column && sf_sheet_has(sheet, "launch_ns") && sf_sheet_has(sheet, "block") &&
           sf_sheet_has(sheet, "start_ns");
}

const sf_reader sf_block_csv_reader = {"block-trace", SF_TRACE_TIMELINE,
                                       .knows_header = knows_header, .read = read_blocks};
