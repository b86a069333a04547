#include "sim/slice.h"

sf_sim_stage sf_sim_stage_of(const sf_device *device, const sf_stage *stage, bool stand_in) {
    sf_sim_stage result = {
        .kind = stage->kind,
        .direction = stage->direction,
        .alone_ns = sf_stage_alone_ns(device, stage),
    };
    if (stage->kind != SF_KERNEL) return result;
    result.spins = stand_in || stage->block_ns > 0;
    result.blocks = stage->blocks;
    result.block_trace_ns = stage->block_trace_ns;
    result.need = sf_sms_need(device, stage);
    int64_t room = device->sms * result.need.blocks_per_sm;
    result.spare_part = stage->blocks < room ? 1 - (double)stage->blocks / (double)room : 0;
    result.timing = sf_time_kernel(device, stage);
    return result;
}
