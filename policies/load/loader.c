#include "policies/load/loader.h"

#include "base/hash.h"
#include "base/text.h"
#include "policies/load/compile.h"
#include "policies/load/spec.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

const char *sf_builtin_policy_name(size_t index) {
    for (size_t i = 0; sf_builtins[i].policy; i++)
        if (i == index) return sf_builtins[i].policy->name;
    return NULL;
}

// These are ways to share a GPU, which a workload's keys describe.
static bool is_other_system(const char *name) {
    return strcasecmp(name, "mps") == 0 || strcasecmp(name, "mig") == 0 ||
           strcasecmp(name, "triton") == 0;
}

static const sf_builtin *find_builtin(const char *name, sf_error *error) {
    sf_suggestion suggestion = {.typed = name};
    for (const sf_builtin *builtin = sf_builtins; builtin->policy; builtin++) {
        if (strcmp(builtin->policy->name, name) == 0) return builtin;
        sf_suggest(&suggestion, builtin->policy->name);
    }
    sf_bad_input(error, "unknown policy \"%s\"%s", name,
                 is_other_system(name) ? "; the table in docs/baselines.md shows how to model it"
                 : suggestion.text[0]
                     ? suggestion.text
                     : "; see `sofrito list policies`, or name a file such as ./mine.c");
    return NULL;
}

static bool adopt_export(const char *name, sf_loaded_policy *loaded, sf_error *error) {
    const sf_policy *found = dlsym(loaded->library, "sf_exported_policy");
    if (!found) return sf_bad_input(error, "%s: holds no policy; end it with SF_POLICY(...)", name);
    if (found->version > SF_POLICY_VERSION || found->size > sizeof *found)
        return sf_bad_input(error,
                            "%s: policy \"%s\" was built against a newer <sofrito/policy.h> "
                            "(version %u; this is %d); rebuild it, or upgrade Sofrito",
                            name, found->name, found->version, SF_POLICY_VERSION);
    if (found->size < offsetof(sf_policy, summary) || !found->name)
        return sf_bad_input(error, "%s: its policy is malformed; define it with SF_POLICY", name);
    // An older policy is a prefix of today's, and the rest stays zero.
    memcpy(&loaded->policy, found, found->size);
    return true;
}

static bool open_library(const char *name, const char *path, sf_loaded_policy *loaded,
                         sf_error *error) {
    // Given no slash, dlopen would search the system's folders.
    char *full = realpath(path, NULL);
    if (!full) return sf_bad_input(error, "%s: %s", path, strerror(errno));
    loaded->library = dlopen(full, RTLD_NOW | RTLD_LOCAL);
    free(full);
    if (!loaded->library) return sf_bad_input(error, "%s: cannot be loaded: %s", name, dlerror());
    return adopt_export(name, loaded, error);
}

// `evicted` says that the shared object did not load, and was taken out of the cache.
static bool try_source(const char *path, sf_loaded_policy *loaded, bool *evicted, sf_error *error) {
    sf_compiled compiled;
    if (!sf_compile_policy(path, &compiled, error)) return false;
    loaded->source_hash = compiled.source_hash;
    bool ok = open_library(path, compiled.path, loaded, error);
    *evicted = !loaded->library && !compiled.temporary && unlink(compiled.path) == 0;
    sf_compiled_free(&compiled);
    return ok;
}

// A power cut may empty a cached file, and a machine that shares it may have an older C library.
static bool load_source(const char *path, sf_loaded_policy *loaded, sf_error *error) {
    bool evicted = false;
    return try_source(path, loaded, &evicted, error) ||
           (evicted && try_source(path, loaded, &evicted, error));
}

static bool inherit(sf_loaded_policy *loaded, sf_error *error) {
    sf_policy *policy = &loaded->policy;
    const sf_builtin *builtin = find_builtin(policy->extends, error);
    if (!builtin) return sf_fail_at(error, "policy \"%s\" extends", policy->name);
    const sf_policy *base = builtin->policy;
    if (base->extends)
        return sf_bad_input(error, "policy \"%s\" cannot extend \"%s\"; extend \"%s\" instead",
                            policy->name, base->name, base->extends);
    if (policy->options || policy->state_bytes || policy->model_state_bytes)
        return sf_bad_input(error,
                            "policy \"%s\" extends \"%s\", so its state and options are that "
                            "policy's; it cannot have its own",
                            policy->name, base->name);
    if (policy->priority && !policy->pick && (base->pick || base->schedule))
        return sf_bad_input(error,
                            "policy \"%s\": \"%s\" picks for itself, so `priority` would "
                            "never be called",
                            policy->name, base->name);
    loaded->inherited_defaults = base->defaults;
    loaded->source_hash = sf_hash_integer(loaded->source_hash, (int64_t)builtin->source_hash);
    policy->options = base->options;
    policy->option_bytes = base->option_bytes;
    policy->state_bytes = base->state_bytes;
    policy->model_state_bytes = base->model_state_bytes;
    if (!policy->start) policy->start = base->start;
    if (!policy->stop) policy->stop = base->stop;
    if (!policy->rank) policy->rank = base->rank;
    if (!policy->priority) policy->priority = base->priority;
    if (!policy->pick) policy->pick = base->pick;
    if (!policy->on_arrival) policy->on_arrival = base->on_arrival;
    if (!policy->on_dispatch) policy->on_dispatch = base->on_dispatch;
    if (!policy->on_completion) policy->on_completion = base->on_completion;
    if (!policy->on_finish) policy->on_finish = base->on_finish;
    if (!policy->on_wake) policy->on_wake = base->on_wake;
    if (!policy->schedule) policy->schedule = base->schedule;
    policy->chooses_partitions |= base->chooses_partitions;
    return true;
}

static bool find(const char *name, sf_loaded_policy *loaded, sf_error *error) {
    if (sf_ends_with(name, ".c")) return load_source(name, loaded, error);
    if (sf_ends_with(name, ".so")) {
        loaded->source_hash = SF_HASH_START;
        return sf_hash_file(name, &loaded->source_hash, error) &&
               open_library(name, name, loaded, error);
    }
    const sf_builtin *builtin = find_builtin(name, error);
    if (!builtin) return false;
    loaded->policy = *builtin->policy;
    loaded->source_hash = builtin->source_hash;
    return true;
}

bool sf_policy_load(const char *name, sf_loaded_policy *loaded, sf_error *error) {
    *loaded = (sf_loaded_policy){0};
    if (find(name, loaded, error) && (!loaded->policy.extends || inherit(loaded, error)))
        return true;
    sf_policy_unload(loaded);
    return false;
}

void sf_policy_unload(sf_loaded_policy *loaded) {
    if (loaded->library) dlclose(loaded->library);
    *loaded = (sf_loaded_policy){0};
}
