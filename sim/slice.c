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
    result.scaling = sf_scale_kernel(device, stage, stand_in);
    result.load = (int64_t)(result.scaling.load * SF_FULL_LOAD);
    return result;
}
