// The simulated host: its clock and costs, and the backend interface over the card.
#include "base/options.h"
#include "sim/card.h"
#include "sim/sim.h"

#include <stdlib.h>

const sf_option sf_sim_options[] = {
    SF_OPTION(sf_sim_choices, kernels, "kernels", CHOICE, "real",
              "real kernels slow each other; stand-ins only spin",
              .choices = (const char *const[]){"real", "stand-in", NULL}),
    SF_OPTION(sf_sim_choices, jitter, "jitter", REAL, "0",
              "standard deviation of each stage's time, as a part of it; the mean stays", .max = 1),
    SF_OPTION(sf_sim_choices, vectorise, "vectorise", FLAG, "yes",
              "use AVX2 where there is any; the results are the same"),
    {0},
};

typedef struct simulator {
    sf_backend backend;
    const sf_device *device;
    int32_t connections;
    int64_t seed;
    sf_sim_choices options;
    const struct simulator *sibling;

    const sf_plan *plan;
    const sf_sim_stage *stages; // of all the programs
    sf_sim_stage *own_stages;   // the same, unless they are its sibling's
    size_t *first_stages;       // of each program
    sf_card *card;
    int64_t now_ns;
    int32_t *tickets;
    size_t ticket_capacity;
} simulator;

static simulator *own(sf_backend *backend) {
    return SF_OWNER(backend, simulator, backend);
}

static bool prepare_program(simulator *sim, int32_t index, sf_error *error) {
    const sf_program *program = &sim->plan->programs[index];
    sf_sim_stage *stages = &sim->own_stages[sim->first_stages[index]];
    int64_t offset_ns = 0;
    for (int32_t i = 0; i < program->profile->stage_count; i++) {
        const sf_stage *stage = &program->profile->stages[i];
        if (!sf_device_check_stage(sim->device, stage, error))
            return sf_bad_input(error, "model \"%s\" %s", program->model_name, error->message);
        stages[i] = sf_sim_stage_of(sim->device, stage, sim->options.kernels == SF_SIM_STAND_INS);
        stages[i].offset_ns = offset_ns;
        offset_ns += stages[i].alone_ns + sim->device->graph_gap_ns;
        if (offset_ns >= SF_LATEST_NS)
            return sf_bad_input(error, "model \"%s\" takes over a century; check its units",
                                program->model_name);
    }
    return true;
}

static bool have_same_profiles(const sf_plan *a, const sf_plan *b) {
    bool same = a->program_count == b->program_count;
    for (int32_t i = 0; same && i < a->program_count; i++)
        same = a->programs[i].profile == b->programs[i].profile;
    return same;
}

static bool prepare(sf_backend *backend, const sf_plan *plan, sf_error *error) {
    simulator *sim = own(backend);
    sim->plan = plan;
    free(sim->own_stages);
    free(sim->first_stages);
    sim->own_stages = NULL;
    sim->first_stages = calloc((size_t)plan->program_count + 1, sizeof *sim->first_stages);
    if (!sim->first_stages) return sf_no_memory(error);
    for (int32_t i = 0; i < plan->program_count; i++)
        sim->first_stages[i + 1] =
            sim->first_stages[i] + (size_t)plan->programs[i].profile->stage_count;
    if (sim->sibling && have_same_profiles(plan, sim->sibling->plan)) {
        sim->stages = sim->sibling->stages;
        return true;
    }
    sim->stages = sim->own_stages =
        calloc(sim->first_stages[plan->program_count] + 1, sizeof *sim->stages);
    if (!sim->stages) return sf_no_memory(error);
    for (int32_t i = 0; i < plan->program_count; i++)
        if (!prepare_program(sim, i, error)) return false;
    return true;
}

static bool start(sf_backend *backend, sf_event_sink sink, sf_error *error) {
    simulator *sim = own(backend);
    sf_card_config config = {
        .device = sim->device,
        .connections = sim->connections,
        .streams = sf_plan_stream_count(sim->plan),
        .vectorised = sim->options.vectorise,
        .jitter = sf_jitter_of(sim->options.jitter, sim->seed),
        .sink = sink,
    };
    sf_card_close(sim->card);
    sim->card = sf_card_open(&config, error);
    sim->now_ns = backend->host_busy_ns = 0;
    return sim->card != NULL;
}

static int64_t now_ns(sf_backend *backend) {
    return own(backend)->now_ns;
}

static void spend(simulator *sim, int64_t ns) {
    sim->now_ns += ns;
    sim->backend.host_busy_ns += ns;
}

static bool launch(sf_backend *backend, const sf_launch *slice, sf_error *error) {
    simulator *sim = own(backend);
    const sf_device *device = sim->device;
    const sf_plan *plan = sim->plan;
    sf_cut cut = plan->programs[slice->program].cuts[slice->cut];
    const sf_sim_stage *stages =
        &sim->stages[sim->first_stages[slice->program] + (size_t)cut.first_stage];
    // A lone stand-in writes its own flag.
    bool quiet = slice->quiet || (cut.stages == 1 && stages->spins);
    spend(sim, cut.stages > 1 ? device->graph_launch_ns
               : quiet        ? device->quiet_launch_ns
                              : device->launch_ns);
    const sf_stream_group *group = sf_plan_group_of(plan, slice->stream);
    sf_sim_launch launched = {
        .stages = stages,
        .stage_count = cut.stages,
        .stream = slice->stream,
        .priority = (int32_t)sf_min(group->priority, device->stream_priorities - 1),
        .partition = group->partition > 0 ? &plan->partitions[group->partition - 1] : NULL,
        .duration_ns = sf_min(slice->duration_ns, SF_LATEST_NS),
        .arrival_ns = sim->now_ns + device->launch_latency_ns,
        .quiet = quiet,
        .withheld = slice->quiet,
        .ticket = slice->ticket,
        .job = slice->job,
        .step = slice->step,
        .first_stage = cut.first_stage,
        .logs_kernels = slice->logged && plan->log_level >= SF_LOG_KERNELS,
        .logs_blocks = slice->logged && plan->log_level >= SF_LOG_BLOCKS,
    };
    return sf_card_launch(sim->card, &launched, error);
}

static bool flush(sf_backend *backend, int32_t stream, sf_error *error) {
    simulator *sim = own(backend);
    const sf_device *device = sim->device;
    spend(sim, sf_max(device->launch_ns - device->quiet_launch_ns, 0));
    sf_sim_launch signal = {.stream = stream,
                            .arrival_ns = sim->now_ns + device->launch_latency_ns};
    return sf_card_launch(sim->card, &signal, error);
}

static bool wait_for_slices(sf_backend *backend, int64_t until_ns, const int32_t **tickets,
                            int32_t *count, sf_error *error) {
    simulator *sim = own(backend);
    until_ns = sf_max(until_ns, sim->now_ns);
    if (!sf_card_run(sim->card, sim->now_ns, until_ns, error)) return false;
    int64_t woken_ns = sf_clamp(sf_card_seen_ns(sim->card), sim->now_ns, until_ns);
    if (woken_ns == SF_NEVER)
        return sf_fail(error,
                       "the run hangs: it waits for a slice, and none in flight will signal");
    sim->now_ns = woken_ns;
    for (*count = 0; sf_card_seen_ns(sim->card) <= sim->now_ns; ++*count) {
        if (!SF_RESERVE(sim->tickets, sim->ticket_capacity, *count + 1)) return sf_no_memory(error);
        sim->tickets[*count] = sf_card_take(sim->card);
    }
    *tickets = sim->tickets;
    return true;
}

static int64_t next_ns(sf_backend *backend) {
    return sf_card_next_ns(own(backend)->card);
}

static bool finish(sf_backend *backend, const sf_warnings *warnings, sf_error *error) {
    (void)warnings, (void)error;
    simulator *sim = own(backend);
    sf_card_close(sim->card);
    sim->card = NULL;
    return true;
}

static void close_backend(sf_backend *backend) {
    simulator *sim = own(backend);
    sf_card_close(sim->card);
    free(sim->own_stages);
    free(sim->first_stages);
    free(sim->tickets);
    free(sim);
}

sf_backend *sf_sim_open(const sf_sim_config *config, sf_error *error) {
    static const sf_backend_ops ops = {prepare,       start,           now_ns,
                                       launch,        wait_for_slices, finish,
                                       close_backend, flush,           .next_ns = next_ns};
    simulator settled = {
        .backend = {.ops = &ops, .execution = "sim"},
        .device = config->device,
        .connections = config->connections,
        .seed = config->seed,
        .sibling = config->sibling ? own(config->sibling) : NULL,
    };
    if (config->connections < 1) {
        sf_bad_input(error, "connections: %d is too small; the least is 1", config->connections);
        return NULL;
    }
    if (!sf_options_reset(sf_sim_options, &settled.options, error)) return NULL;
    if (config->choices) settled.options = *config->choices;
    simulator *sim = malloc(sizeof *sim);
    if (!sim) {
        sf_no_memory(error);
        return NULL;
    }
    *sim = settled;
    return &sim->backend;
}
