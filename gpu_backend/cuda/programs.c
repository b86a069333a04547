#include "gpu_backend/cuda/programs.h"

#include "base/hash.h"
#include "gpu_backend/cuda/kept.h"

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

// Green contexts last for one run, and so do the slices in them.
static uint64_t cutting_of(const sf_program *program, const sf_placement *placements) {
    if (program->partition != SF_NO_PARTITION) return 0;
    return sf_hash_bytes(sf_hash_integer(SF_HASH_START, placements[SF_NO_PARTITION].count),
                         program->cuts, (size_t)program->cut_count * sizeof *program->cuts);
}

static bool build_replica(sf_built_program *built, const builder *b, int32_t index,
                          sf_error *error) {
    const sf_program *program = built->program;
    bool anywhere = program->partition == SF_ANY_PARTITION;
    int32_t count = program->cut_count * (anywhere ? b->plan->partition_count + 1 : 1);
    sf_sliced_graph *replica = &built->replicas[index];
    replica->slices = calloc((size_t)count, sizeof *replica->slices);
    if (!replica->slices) return sf_no_memory(error);
    replica->slice_count = count;
    if (!make_graph(built, &b->kit, index, &replica->graph, error)) return false;
    int32_t partition = anywhere ? 0 : program->partition;
    for (int32_t first = 0; first < count; first += program->cut_count, partition++)
        if (!build_slices(&replica->slices[first], program, &replica->graph,
                          &b->placements[partition], error))
            return partition != SF_NO_PARTITION &&
                   sf_fail_at(error, "partition \"%s\"", b->plan->partitions[partition - 1].name);
    replica->cutting = cutting_of(program, b->placements);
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
    if (!estimate_cuts(built, b->kit.device, error) ||
        (!built->captured && !sf_stand_in_open(&built->stand_in, &b->kit, program, error)))
        return false;
    for (int32_t i = 0; i < program->replicas; i++)
        if (!built->replicas[i].slices && !build_replica(built, b, i, error))
            return sf_fail_at(error, "replica %d of %d", i + 1, program->replicas);
    return true;
}

static sf_kept *kept_for(const sf_built_program *built, int32_t replica) {
    return built->captured ? sf_kept_find(built->captured[replica].graph) : NULL;
}

// Takes back the slices of an earlier run that cut the same graphs in the same way.
static void take_kept(sf_built_program *built, uint64_t cutting) {
    for (int32_t i = 0; cutting && i < built->replica_count; i++) {
        sf_kept *kept = kept_for(built, i);
        if (!kept || kept->sliced.cutting != cutting) continue;
        built->replicas[i] = kept->sliced;
        kept->sliced = (sf_sliced_graph){0};
    }
}

static bool choose_source(sf_programs *programs, sf_built_program *built, const sf_sources *sources,
                          sf_error *error) {
    const sf_program *program = built->program;
    built->cut_ns = calloc((size_t)program->cut_count, sizeof *built->cut_ns);
    built->replicas = calloc((size_t)program->replicas, sizeof *built->replicas);
    if (!built->cut_ns || !built->replicas) return sf_no_memory(error);
    built->replica_count = program->replicas;
    const sf_gpu_capture *capture =
        sf_sources_find(sources, program->model_name, program->profile_index);
    if (!capture) {
        sf_copy_pool_include(&programs->pool, program->profile);
        return true;
    }
    if (capture->replica_count < program->replicas)
        return sf_bad_input(error, "model \"%s\" asks for %d replicas, but %d were captured",
                            program->model_name, program->replicas, capture->replica_count);
    built->captured = capture->replicas;
    programs->real_count++;
    return true;
}

bool sf_programs_build(sf_programs *programs, const sf_plan *plan, const sf_sources *sources,
                       const sf_placement *placements, sf_error *error) {
    programs->items = calloc((size_t)plan->program_count, sizeof *programs->items);
    if (!programs->items) return sf_no_memory(error);
    programs->count = plan->program_count;
    for (int32_t i = 0; i < programs->count; i++) {
        programs->items[i].program = &plan->programs[i];
        if (!choose_source(programs, &programs->items[i], sources, error)) return false;
        take_kept(&programs->items[i], cutting_of(&plan->programs[i], placements));
    }
    sf_kept_free_slices();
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
        sf_kept *kept = built->replicas[i].cutting ? kept_for(built, i) : NULL;
        if (kept && !kept->sliced.slices)
            kept->sliced = built->replicas[i];
        else
            sf_sliced_graph_free(&built->replicas[i]);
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
