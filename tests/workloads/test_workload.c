#include "tests/support/test.h"

#include "base/array.h"
#include "base/shipped.h"
#include "workloads/workload.h"

#include <stdio.h>
#include <string.h>

#define RATE "[workload]\nrate=10\n"
#define MODEL "[model a]\nblock_time=1us\n"

static sf_error error;

// `overrides` is KEY=VALUE pairs with spaces between them.
static bool try_load(sf_inputs *inputs, const char *text, const char *overrides,
                     sf_workload *workload) {
    sf_settings settings = {0};
    char *pairs = strdup(overrides);
    require(pairs);
    for (char *pair = strtok(pairs, " "); pair; pair = strtok(NULL, " "))
        require_ok(sf_settings_parse(&settings, pair, &error), error);
    const char *path = scratch_file("w.ini", text);
    bool ok = inputs ? sf_workload_load_from(inputs, path, &settings, workload, NULL, &error)
                     : sf_workload_load(path, &settings, workload, NULL, &error);
    sf_settings_free(&settings);
    free(pairs);
    return ok;
}

static sf_workload load(const char *text, const char *overrides) {
    sf_workload workload;
    require_ok(try_load(NULL, text, overrides, &workload), error);
    return workload;
}

static uint64_t hash_of(const char *text, const char *overrides) {
    sf_workload workload = load(text, overrides);
    uint64_t hash = sf_workload_hash(&workload);
    sf_workload_free(&workload);
    return hash;
}

static void a_model_takes_its_keys_and_their_defaults(void **state) {
    (void)state;
    sf_workload workload = load(RATE "[model v1.5]\nkernels=3\nblocks=5\nthreads=64\n"
                                     "block_time=2us\nshared_memory=1KiB\nshare=3\ndeadline=2ms\n"
                                     "grain=job\nuser.Weight=2\n"
                                     "[model out]\nshare=0\nprofile=absent.csv\n" MODEL,
                                "v1.5.priority=-7 v1.5.user.x=y");
    assert_int_equal(workload.model_count, 2);
    const sf_model *model = &workload.models[0], *plain = &workload.models[1];
    assert_true(model->share == 0.75 && plain->share == 0.25);
    assert_true(model->priority == -7 && model->deadline_ns == 2000000);
    assert_true(model->grain_ns == SF_GRAIN_JOB && plain->grain_ns == 0);
    assert_true(plain->replicas == 8 && plain->deadline_ns == SF_NEVER);
    assert_string_equal(sf_settings_get(&model->user, "Weight"), "2");
    assert_string_equal(sf_settings_get(&model->user, "x"), "y");
    assert_int_equal(model->profiles->stage_count, 3);
    const sf_stage *last = &model->profiles->stages[2];
    assert_true(last->blocks == 5 && last->threads == 64 && last->shared_bytes == 1024);
    assert_int_equal(last->block_ns, 2000);
    sf_workload_free(&workload);
}

static void mistakes_are_refused_with_their_place_and_cause(void **state) {
    (void)state;
    scratch_file("t.csv", "arrival_us,model\n1,a\n1,b\n");
    static const char *const cases[][3] = {
        {RATE "sigm=1\n" MODEL, "",
         "w.ini:3: unknown key \"sigm\" in [workload]; did you mean \"sigma\"?"},
        {RATE "Rate=2\n" MODEL, "", "w.ini:3: rate is already set on line 2"},
        {RATE MODEL MODEL, "", "w.ini:5: model \"a\" is already on line 3"},
        {RATE "[modle a]\n", "", "w.ini:3: unknown section [modle a]"},
        {RATE "jobs=5\nduration=1s\n" MODEL, "", "w.ini:4: jobs and duration are both set"},
        {RATE "unmatched=a\n" MODEL, "", "w.ini:3: unmatched applies only to an arrival trace"},
        {RATE "arrivals=poison\n" MODEL, "", "did you mean \"poisson\"?"},
        {RATE "share=1\n" MODEL, "", "w.ini:3: \"share\" belongs to a model"},
        {RATE "jobs=1,000\n" MODEL, "", "w.ini:3: jobs: \"1,000\" is not"},
        {RATE MODEL "profile=resnet18\n", "", "w.ini:4: block_time describes a synthetic model"},
        {RATE MODEL "steps=a, b*2\n", "", "w.ini:5: step \"a\" has no profile"},
        {RATE MODEL "profile.a=a.csv\n", "", "w.ini:5: profile.a is for a step that is not"},
        {RATE MODEL "arrivals=closed\nshare=2\n", "",
         "w.ini:6: model \"a\" has arrivals of its own"},
        {RATE "estimate=true\n" MODEL, "", "w.ini:3: estimate: "},
        {RATE "[model a]\n", "", "w.ini:3: model \"a\" has no profile"},
        {RATE "[model a]\nprofile=absent.csv\n", "", "w.ini:4: "},
        {RATE "[model a]\nprofile=resnet19\n", "", "resnet18, resnet34"},
        {"rate=1\n" MODEL, "", "w.ini:1: \"rate\" is in no section"},
        {MODEL, "", "need a rate"},
        {RATE, "", "has no [model NAME] section"},
        {RATE MODEL, "rate=0", "rate=0: rate must be above 0"},
        {RATE MODEL, "rate=1e-30", "take over 100 years"},
        {RATE MODEL, "rate=inf duration=1s", "set `jobs` instead"},
        {RATE MODEL, "sigma=2 arrivals=poisson a.share=0", "every model has a share of 0"},
        {RATE MODEL, "a.replica=2", "did you mean \"replicas\"?"},
        {RATE MODEL, "b.share=2", "has no model \"b\""},
        {RATE MODEL, "arrivals=t.csv rate=", "the trace names the model \"b\""},
        {RATE MODEL, "arrivals=t.csv unmatched=a", "cannot be rescaled"},
    };
    for (size_t i = 0; i < SF_COUNT(cases); i++) {
        sf_workload workload;
        assert_false(try_load(NULL, cases[i][0], cases[i][1], &workload));
        assert_contains(error.message, cases[i][2]);
        assert_int_equal(error.kind, SF_ERROR_INPUT);
    }
}

static void an_override_displaces_the_keys_that_it_makes_void(void **state) {
    (void)state;
    const char *file = RATE "arrivals=lognormal\nsigma=2\njobs=7\n" MODEL;
    assert_int_equal(hash_of(file, "arrivals=poisson"), hash_of(RATE "jobs=7\n" MODEL, ""));
    assert_int_equal(hash_of(file, "duration=3s"), hash_of(RATE "sigma=2\njobs=30\n" MODEL, ""));
    assert_int_equal(hash_of(file, "arrivals=closed clients=2"),
                     hash_of("[workload]\nclients=2\njobs=7\n" MODEL, ""));
    assert_int_equal(hash_of(RATE MODEL, "a.profile=resnet18"),
                     hash_of(RATE "[model a]\nprofile=resnet18\n", ""));
}

static void spelling_does_not_change_a_workload_but_every_value_does(void **state) {
    (void)state;
    const char *clean = RATE "sigma=1.25\n[model a]\nblock_time=1.5us\n[model b]\nblock_time=1us\n";
    uint64_t hash = hash_of(clean, "");
    assert_int_equal(hash, hash_of("My mix\n[Workload]\nRATE = 1e1\nSigma = 1,25\n[MODEL  a]\n"
                                   "Block_Time = 1,5 \u00b5s\n[model b]\nblock_time=1000ns",
                                   ""));
    static const char *const changes[] = {
        "rate=11",     "sigma=1",      "jobs=9",       "seed=2",        "warmup=1",
        "a.share=2",   "a.replicas=1", "a.priority=1", "a.deadline=1s", "a.grain=job",
        "a.depth=all", "a.user.x=1",   "a.kernels=2",  "a.threads=32",  "a.torch=m:f"};
    for (size_t i = 0; i < SF_COUNT(changes); i++)
        assert_int_not_equal(hash, hash_of(clean, changes[i]));
}

static void a_model_that_runs_for_real_needs_no_profile_and_pairs_with_the_files(void **state) {
    (void)state;
    sf_inputs inputs = {.captures_torch = true};
    const char *text = RATE "[model a]\ntorch=m:f\n";
    sf_workload workload;
    require_ok(try_load(&inputs, text, "*.max_batch=8", &workload), error);
    assert_true(workload.models->supplied);
    assert_int_equal(sf_workload_hash(&workload),
                     hash_of(text, "a.profile=resnet18 a.max_batch=8"));
    sf_workload_free(&workload);
    sf_inputs_free(&inputs);
}

static void the_description_holds_defaults_and_only_keys_in_effect(void **state) {
    (void)state;
    sf_workload workload = load(RATE "sigma=2\n" MODEL, "arrivals=Poisson rate=1e3");
    sf_settings options = {0}, inputs = {0};
    require_ok(sf_workload_describe(&workload, &options, &inputs, &error), error);
    static const char *const expected[][2] = {{"arrivals", "poisson"},
                                              {"rate", "1000"},
                                              {"seed", "1"},
                                              {"a.replicas", "8"},
                                              {"a.threads", "256"}};
    for (size_t i = 0; i < SF_COUNT(expected); i++)
        assert_string_equal(sf_settings_get(&options, expected[i][0]), expected[i][1]);
    assert_null(sf_settings_get(&options, "sigma"));
    assert_non_null(sf_settings_get(&inputs, "a.profile"));
    sf_settings_free(&options);
    sf_settings_free(&inputs);
    sf_workload_free(&workload);
}

static void every_example_fits_the_h200_and_an_oversized_kernel_does_not(void **state) {
    (void)state;
    sf_device device;
    glob_t paths;
    require_ok(sf_device_load("h200", &device, &error), error);
    require_ok(sf_shipped_list("examples", ".ini", &paths, &error), error);
    sf_workload workload;
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        require_ok(sf_workload_load(paths.gl_pathv[i], NULL, &workload, NULL, &error), error);
        require_ok(sf_workload_check(&workload, &device, &error), error);
        sf_workload_free(&workload);
    }
    workload = load(RATE MODEL "threads=2048\n", "");
    assert_false(sf_workload_check(&workload, &device, &error));
    assert_contains(error.message, "w.ini:3: model \"a\" needs 2048 threads per block");
    sf_workload_free(&workload);
    globfree(&paths);
    sf_device_free(&device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_takes_its_keys_and_their_defaults),
        cmocka_unit_test(mistakes_are_refused_with_their_place_and_cause),
        cmocka_unit_test(an_override_displaces_the_keys_that_it_makes_void),
        cmocka_unit_test(spelling_does_not_change_a_workload_but_every_value_does),
        cmocka_unit_test(a_model_that_runs_for_real_needs_no_profile_and_pairs_with_the_files),
        cmocka_unit_test(the_description_holds_defaults_and_only_keys_in_effect),
        cmocka_unit_test(every_example_fits_the_h200_and_an_oversized_kernel_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
