// What a backend hears of a dropped batch. Live, one that is not told leaves a gate closed.
#include "sim/sim.h"
#include "tests/support/played.h"
#include "tests/support/test.h"

static const sf_backend_ops *simulator;
static sf_launch last_launch;
static int launches, abandoned;

static bool launch(sf_backend *backend, const sf_launch *slice, sf_error *error) {
    last_launch = *slice;
    launches++;
    return simulator->launch(backend, slice, error);
}

static bool abandon(sf_backend *backend, int32_t program, int32_t replica, sf_error *error) {
    (void)backend, (void)error;
    assert_int_equal(program, last_launch.program);
    assert_int_equal(replica, last_launch.replica);
    abandoned++;
    return true;
}

// Plays two jobs of three slices as one batch. The first `jobs_dropped` are dropped once they
// have had `slices`.
static void play_dropping(int jobs_dropped, int slices) {
    char *source = sf_format("#include <sofrito/policy.h>\n"
                             "static sf_decision pick(void *state, const sf_host *host) {\n"
                             "    (void)state;\n"
                             "    const sf_job *job = sf_best(host, SF_ANY_MODEL);\n"
                             "    bool drops = job->id < %d && job->dispatched_ns >= %d * 50000;\n"
                             "    return (sf_decision){drops ? SF_DROP : SF_DISPATCH, 0, job};\n"
                             "}\n"
                             "SF_POLICY(dropping, .defaults = \"grain=kernel\", .pick = pick)\n",
                             jobs_dropped, slices);
    require(source);
    sf_error error;
    sf_workload workload;
    sf_device device;
    const char *text =
        "[workload]\nrate = 1\n" MODEL(other, 1, 1us) MODEL(a, 3, 100us) "max_batch = 2\n";
    require_ok(sf_workload_load(scratch_file("a.ini", text), NULL, &workload, NULL, &error) &&
                   sf_device_load("ideal", &device, &error),
               error);
    sf_spec *spec = sf_spec_open(scratch_file("dropping.c", source), &error);
    require_ok(spec, error);
    sf_backend *sim = sf_sim_open(&(sf_sim_config){.device = &device, .connections = 1}, &error);
    require_ok(sim, error);
    simulator = sim->ops;
    sf_backend_ops ops = *simulator;
    ops.launch = launch;
    ops.abandon = abandon;
    sim->ops = &ops;
    launches = abandoned = 0;

    sf_dispatcher *dispatcher = sf_dispatcher_open(
        &(sf_dispatcher_config){workload.models, workload.model_count, &device, spec, sim}, &error);
    require_ok(dispatcher, error);
    const sf_arrival jobs[] = {{0, 1}, {0, 1}};
    require_ok(sf_loop_run_list(dispatcher, (sf_job_list){jobs, SF_COUNT(jobs)},
                                (sf_event_sink){sf_discard_event}, NULL, &error),
               error);
    sf_dispatcher_close(dispatcher);
    simulator->close(sim);
    sf_spec_close(spec);
    sf_device_free(&device);
    sf_workload_free(&workload);
    free(source);
}

static void a_batch_is_abandoned_once_when_its_last_job_is_dropped(void **state) {
    (void)state;
    play_dropping(2, 1);
    assert_int_equal(launches, 1);
    assert_int_equal(abandoned, 1);
}

static void a_batch_with_a_job_left_is_not_abandoned(void **state) {
    (void)state;
    play_dropping(1, 1);
    assert_int_equal(launches, 3);
    assert_int_equal(abandoned, 0);
}

static void jobs_that_never_started_leave_nothing_to_abandon(void **state) {
    (void)state;
    play_dropping(2, 0);
    assert_int_equal(launches + abandoned, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_is_abandoned_once_when_its_last_job_is_dropped),
        cmocka_unit_test(a_batch_with_a_job_left_is_not_abandoned),
        cmocka_unit_test(jobs_that_never_started_leave_nothing_to_abandon),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
