#include "workloads/tasks.h"

#include "base/options.h"
#include "workloads/keys.h"
#include "workloads/names.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

// What the tasks of one model add up to.
typedef struct load {
    const sf_task *first;
    sf_process_kind kind;
    double amount; // clients, or jobs per second
} load;

static bool find_kind(const sf_task *task, sf_process_kind *kind) {
    static const char *const loads[] = {[SF_POISSON] = "poisson",
                                        [SF_UNIFORM] = "periodic",
                                        [SF_CLOSED] = "continuous",
                                        [SF_TRACE] = "trace"};
    for (*kind = SF_POISSON; *kind <= SF_TRACE; ++*kind)
        if (strcasecmp(task->load, loads[*kind]) == 0) return true;
    return false;
}

static bool add_task(load *sum, const sf_task *task, const char *model, sf_error *error) {
    sf_process_kind kind;
    if (!find_kind(task, &kind))
        return sf_bad_input(error,
                            "task \"%.200s\" has a load of type %.40s, which Sofrito lacks; give "
                            "model \"%.200s\" `arrivals` of its own",
                            task->name, task->load, model);
    if (sum->first && sum->kind != kind)
        return sf_bad_input(error,
                            "tasks \"%.200s\" and \"%.200s\" have different loads, and both go to "
                            "model \"%.200s\"; give each its own model",
                            sum->first->name, task->name, model);
    double amount = kind == SF_CLOSED ? 1 : task->frequency;
    if (kind != SF_TRACE && !(amount > 0))
        return sf_bad_input(error, "task \"%.200s\" needs a frequency above 0", task->name);
    *sum = (load){task, kind, sum->amount + amount};
    return true;
}

// With no requests to end with, the tasks run for the time that the file states.
static bool adopt_load(const sf_workload *workload, sf_model *model, const load *sum,
                       sf_error *error) {
    if (!sum->first || sum->kind == SF_TRACE) return true;
    const sf_process *shared = &workload->arrivals;
    bool is_timed = shared->trace->request_count == 0 && shared->trace->duration_ns > 0 &&
                    sf_process_follows(shared);
    sf_process *own = model->arrivals = malloc(sizeof *own);
    if (!own) return sf_no_memory(error);
    *own =
        (sf_process){sum->kind, .rate = sum->kind == SF_CLOSED ? NAN : sum->amount, .jobs = SF_ALL,
                     .duration_ns = is_timed ? shared->trace->duration_ns : SF_NEVER};
    if (!sf_options_reset(sf_process_keys, own, error)) return false;
    if (sum->kind == SF_CLOSED) own->clients = (int64_t)sum->amount;
    return true;
}

static bool sum_tasks(const sf_workload *workload, load *sums, sf_error *error) {
    const sf_section *section = &workload->sections->workload;
    const sf_entry *column = sf_section_find(section, "model_column");
    bool by_model = column && strcasecmp(column->value, "model_name") == 0;
    const sf_arrival_trace *trace = workload->arrivals.trace;
    if (column && strcasecmp(column->value, "none") == 0) return true;
    for (size_t i = 0; i < trace->task_count; i++) {
        const sf_task *task = &trace->tasks[i];
        int32_t index;
        if (!sf_place_name(workload, by_model ? task->model : task->name, &index, error))
            return false;
        if (index < 0 || workload->models[index].arrivals) continue;
        if (!add_task(&sums[index], task, workload->models[index].name, error))
            return sf_blame(section, sf_section_find(section, "arrivals"), error);
    }
    return true;
}

bool sf_tasks_adopt(const sf_loader *loader, sf_workload *workload) {
    load *sums = calloc((size_t)workload->model_count, sizeof *sums);
    if (!sums) return sf_no_memory(loader->error);
    bool ok = sum_tasks(workload, sums, loader->error);
    for (int32_t i = 0; ok && i < workload->model_count; i++)
        ok = adopt_load(workload, &workload->models[i], &sums[i], loader->error);
    free(sums);
    return ok;
}
