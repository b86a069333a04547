#include "testbed/run/request.h"

#include "policies/load/spec.h"
#include "workloads/workload.h"

#include <stdlib.h>

#include <stdio.h>
#include <string.h>

const char *const sf_backend_names[] = {[SF_BACKEND_SIM] = "sim", [SF_BACKEND_GPU] = "gpu", NULL};

bool sf_run_request_settle(sf_run_request *request, sf_inputs *inputs, sf_error *error) {
    if (!request->default_policy) return true;
    free(inputs->policy);
    inputs->policy = NULL;
    if (!sf_workload_key(inputs, request->workload, "policy", &inputs->policy, error)) return false;
    if (!inputs->policy) return true;
    request->policy = inputs->policy;
    request->default_policy = false;
    sf_spec *spec = sf_spec_open(request->policy, error);
    if (spec) sf_spec_close(spec);
    return spec || sf_fail_at(error, "%s: policy", request->workload);
}

bool sf_run_request_copy(sf_run_request *copy, const sf_run_request *request, sf_error *error) {
    *copy = *request;
    copy->keys = copy->varied = (sf_settings){0};
    return sf_settings_put_all(&copy->keys, &request->keys, error) &&
           sf_settings_put_all(&copy->varied, &request->varied, error);
}

bool sf_run_request_blame(const sf_run_request *request, sf_error *error) {
    char keys[1024] = "";
    for (size_t i = 0; i < request->varied.count; i++) {
        const sf_setting *setting = &request->varied.items[i];
        size_t used = strlen(keys);
        snprintf(keys + used, sizeof keys - used, " %s=%s", setting->key, setting->value);
    }
    return sf_fail_at(error, "%s%s", request->policy, keys);
}

void sf_run_request_free(sf_run_request *request) {
    sf_settings_free(&request->keys);
    sf_settings_free(&request->varied);
}
