#include "gpu_backend/cuda/programs.h"

#include <stdlib.h>
#include <string.h>

// What all of a plan's programs are built with.
typedef struct builder {
    const sf_plan *plan;
    const sf_placement *placements;
    sf_stand_in_kit kit;
} builder;

sf_gpu_capture *sf_sources_find(const sf_sources *sources, const char *model,
                                int32_t profile_index) {
    for (size_t i = 0; i < sources->capture_count; i++) {
        sf_gpu_capture *capture = &sources->captures[i];
        if (capture->profile_index == profile_index && strcmp(capture->model, model) == 0)
            return capture;
    }
    return NULL;
}

static bool check_match(const sf_graph *graph, const sf_profile *profile, sf_error *error) {
    if (graph->node_count != profile->stage_count)
        return sf_bad_input(error,
                            "its graph has %d nodes, but the profile has %d stages; every replica "
                            "must do the same work",
                            graph->node_count, profile->stage_count);
    for (int32_t i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].kind != profile->stages[i].kind)
            return sf_bad_input(error,
                                "node %d of its graph is not the profile's stage; every replica "
                                "must do the same work",
                                i);
    return true;
}

static bool make_graph(const sf_built_program *built, const sf_stand_in_kit *kit, int32_t replica,
                       sf_graph *graph, sf_error *error) {
    if (!built->captured) return sf_stand_in_graph(&built->stand_in, kit, replica, graph, error);
    return sf_graph_read(built->captured[replica].graph, graph, error) &&
           check_match(graph, built->program->profile, error);
}

static bool build_slices(sf_gpu_slice *slices, const sf_program *program, const sf_graph *graph,
                         const sf_placement *placement, sf_error *error) {
    if (!sf_green_check_graph(placement->green, graph, error)) return false;
    for (int32_t cut = 0; cut < program->cut_count; cut++)
        if (!sf_gpu_slice_build(&slices[cut], graph, program->cuts[cut], placement, error))
            return false;
    return true;
}

static bool build_replica(sf_built_program *built, const builder *b, int32_t index,
                          sf_error *error) {
    const sf_program *program = built->program;
    sf_built_replica *replica = &built->replicas[index];
    replica->slices = calloc((size_t)built->slice_count, sizeof *replica->slices);
    if (!replica->slices) return sf_no_memory(error);
    if (!make_graph(built, &b->kit, index, &replica->graph, error)) return false;
    int32_t partition = program->partition == SF_ANY_PARTITION ? 0 : program->partition;
    for (int32_t first = 0; first < built->slice_count; first += program->cut_count, partition++)
        if (!build_slices(&replica->slices[first], program, &replica->graph,
                          &b->placements[partition], error))
            return partition != SF_NO_PARTITION &&
                   sf_fail_at(error, "partition \"%s\"", b->plan->partitions[partition - 1].name);
    return true;
}

static bool estimate_cuts(sf_built_program *built, const sf_device *device, sf_error *error) {
    const sf_profile *profile = built->program->profile;
    for (int32_t i = 0; i < profile->stage_count; i++)
        if (!sf_device_check_stage(device, &profile->stages[i], error))
            return sf_fail_at(error, "stage %d", i);
    for (int32_t i = 0; i < built->program->cut_count; i++) {
        sf_cut cut = built->program->cuts[i];
        for (int32_t stage = cut.first_stage; stage < cut.first_stage + cut.stages; stage++)
            built->cut_ns[i] += sf_stage_alone_ns(device, &profile->stages[stage]);
    }
    return true;
}

static bool build(sf_built_program *built, const builder *b, sf_error *error) {
    const sf_program *program = built->program;
    built->cut_ns = calloc((size_t)program->cut_count, sizeof *built->cut_ns);
    built->replicas = calloc((size_t)program->replicas, sizeof *built->replicas);
    if (!built->cut_ns || !built->replicas) return sf_no_memory(error);
    int32_t partitions = program->partition == SF_ANY_PARTITION ? b->plan->partition_count + 1 : 1;
    built->slice_count = partitions * program->cut_count;
    built->replica_count = program->replicas;
    if (!estimate_cuts(built, b->kit.device, error) ||
        (!built->captured && !sf_stand_in_open(&built->stand_in, &b->kit, program, error)))
        return false;
    for (int32_t i = 0; i < program->replicas; i++)
        if (!build_replica(built, b, i, error))
            return sf_fail_at(error, "replica %d of %d", i + 1, program->replicas);
    return true;
}

static bool choose_source(sf_programs *programs, sf_built_program *built, const sf_sources *sources,
                          sf_error *error) {
    const sf_program *program = built->program;
    const sf_gpu_capture *capture =
        sf_sources_find(sources, program->model_name, program->profile_index);
    if (!capture) {
        sf_copy_pool_include(&programs->pool, program->profile);
        return true;
    }
    built->captured = capture->replicas;
    programs->real_count++;
    return capture->replica_count >= program->replicas ||
           sf_bad_input(error, "model \"%s\" asks for %d replicas, but %d were captured",
                        program->model_name, program->replicas, capture->replica_count);
}

bool sf_programs_build(sf_programs *programs, const sf_plan *plan, const sf_sources *sources,
                       const sf_placement *placements, sf_error *error) {
    programs->items = calloc((size_t)plan->program_count, sizeof *programs->items);
    if (!programs->items) return sf_no_memory(error);
    programs->count = plan->program_count;
    for (int32_t i = 0; i < programs->count; i++) {
        programs->items[i].program = &plan->programs[i];
        if (!choose_source(programs, &programs->items[i], sources, error)) return false;
    }
    if (!sf_copy_pool_open(&programs->pool, error)) return false;
    const builder b = {
        plan, placements, {sources->device, sources->kernels, &programs->pool, plan->log_level}};
    for (int32_t i = 0; i < programs->count; i++) {
        const sf_program *program = &plan->programs[i];
        if (build(&programs->items[i], &b, error)) continue;
        if (program->batch_size > 1) sf_error_prefix(error, "a batch of %d", program->batch_size);
        return sf_fail_at(error, "model \"%s\"", program->model_name);
    }
    return true;
}

static void free_program(sf_built_program *built) {
    for (int32_t i = 0; i < built->replica_count; i++) {
        sf_built_replica *replica = &built->replicas[i];
        for (int32_t slice = 0; replica->slices && slice < built->slice_count; slice++)
            sf_gpu_slice_free(&replica->slices[slice]);
        free(replica->slices);
        sf_graph_free(&replica->graph);
    }
    free(built->replicas);
    free(built->cut_ns);
    sf_stand_in_free(&built->stand_in);
}

void sf_programs_free(sf_programs *programs) {
    for (int32_t i = 0; i < programs->count; i++) free_program(&programs->items[i]);
    free(programs->items);
    sf_copy_pool_close(&programs->pool);
    *programs = (sf_programs){0};
}
