"""Batches and partitions of real PyTorch models, against their own CUDA graphs."""

import collections
import contextlib
import functools
import gc
import random
import sqlite3
import time

import pytest
from support.torch_models import own_graph_outputs, tensors_of, transformer, vision_model

from sofrito import Error, JobDropped, Scheduler

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("there is no GPU", allow_module_level=True)

NAMES = ["resnet18", "mobilenet_v2", "bert"]
JOBS = 360

# Once a batch has started, it drops the job that leads it if that job's number is odd.
DROPPER = """
#include <sofrito/policy.h>
static void schedule(void *state, const sf_host *host, sf_order *order) {
    (void)state, (void)host;
    if (order->job->dispatched_ns > 0 && order->job->id % 2) order->action = SF_DROP;
}
SF_POLICY(dropper, .defaults = "grain=100us,depth=1", .schedule = schedule)
"""

# Moves every batch to another partition, or to the whole GPU, for each slice.
HOPPER = """
#include <sofrito/policy.h>
static void count(void *state, const sf_slice *slice) {
    (void)state;
    ++*slice->job->word;
}
static void schedule(void *state, const sf_host *host, sf_order *order) {
    (void)state;
    order->partition = (int32_t)(*order->job->word % (host->device->partition_count + 1));
}
SF_POLICY(hopper, .defaults = "grain=200us,depth=1", .on_dispatch = count, .schedule = schedule,
          .chooses_partitions = true)
"""
PARTITIONS = {"small": 32, "others": "rest"}


@functools.cache
def model(name):
    if name == "bert":
        return transformer()
    module, draw = vision_model(name, 1, 224, torch.float32)
    if name == "resnet18":
        return module, lambda: draw().contiguous(memory_format=torch.channels_last)
    return module, draw


def query(database, sql):
    with contextlib.closing(sqlite3.connect(database)) as connection:
        return connection.execute(sql).fetchall()


def serve(policy, database, **options):
    """Submits bursts of jobs, each with its own input. Gives them in the order of their numbers."""
    draws = random.Random(1)
    names = [draws.choice(NAMES) for _ in range(JOBS)]
    inputs = [model(name)[1]() for name in names]
    with Scheduler(policy, database=database, log="slices", **options) as scheduler:
        models = {n: scheduler.add(n, model(n)[0], model(n)[1](), max_batch=8) for n in NAMES}
        scheduler.start()
        futures = []
        for job, (name, tensor) in enumerate(zip(names, inputs, strict=True)):
            if job % 60 == 0:
                time.sleep(0.05)
                torch.cuda._sleep(20_000_000)  # the inputs are not ready, so jobs pile up
            futures.append(models[name].submit(tensor))
    return inputs, futures


def wrong_jobs(database, inputs, futures):
    """Replays each batch on the model's own graph. Its jobs have its rows in order of arrival."""
    batches = collections.defaultdict(lambda: collections.defaultdict(list))
    sql = "SELECT model, batch_size, batch, job FROM jobs ORDER BY job"
    for name, size, batch, job in query(database, sql):
        batches[name, size][batch].append(job)
    assert len({size for _, size in batches}) >= 4
    wrong = []
    for (name, size), members in batches.items():
        joined = [torch.cat([inputs[job] for job in jobs]) for jobs in members.values()]
        results = own_graph_outputs(model(name)[0], joined)
        for jobs, expected in zip(members.values(), results, strict=True):
            for row, job in enumerate(jobs):
                rows = [tensor.tensor_split(size)[row] for tensor in expected]
                if isinstance(futures[job].exception(), JobDropped):
                    continue
                if not all(map(torch.equal, tensors_of(futures[job].result()), rows)):
                    wrong.append((name, size, row, job))
    return wrong


@pytest.mark.parametrize("policy", ["streams", "srpt", "least-work"])
def test_each_output_equals_its_row_of_the_models_own_graph(policy, tmp_path):
    database = tmp_path / "run.db"
    assert wrong_jobs(database, *serve(policy, database)) == []
    assert query(database, "SELECT count(*) FROM jobs WHERE outcome = 'done'") == [(JOBS,)]


def test_a_dropped_job_costs_the_rest_of_its_batch_nothing(tmp_path):
    (tmp_path / "dropper.c").write_text(DROPPER)
    database = tmp_path / "run.db"
    assert wrong_jobs(database, *serve(str(tmp_path / "dropper.c"), database)) == []
    mixed = "SELECT batch FROM jobs GROUP BY batch HAVING count(DISTINCT outcome) = 2"
    assert len(query(database, mixed)) > 5


def test_outputs_are_the_same_on_a_models_partition(tmp_path):
    database = tmp_path / "run.db"
    keys = {"bert.partition": "small", "resnet18.partition": "others"}
    assert wrong_jobs(database, *serve("srpt", database, keys=keys, partitions=PARTITIONS)) == []
    assert query(database, "SELECT count(DISTINCT partition) FROM slices") == [(2,)]


def test_outputs_are_the_same_when_a_policy_moves_each_slice(tmp_path):
    (tmp_path / "hopper.c").write_text(HOPPER)
    database = tmp_path / "run.db"
    jobs = serve(str(tmp_path / "hopper.c"), database, partitions=PARTITIONS)
    assert wrong_jobs(database, *jobs) == []
    moved = "SELECT batch FROM slices GROUP BY batch HAVING count(DISTINCT partition) = 2"
    assert len(query(database, moved)) > 20


@pytest.mark.parametrize(
    ("module", "reason"),
    [
        (lambda x: x.sum(0), r"output 0 has the shape \(4,\) for one job, and \(4,\) for 2"),
        (lambda x: x - x.mean(0), "depends on the other jobs"),
        (lambda x: x.repeat(1, 1 << 27)[:, :1].clone(), "out of GPU memory with a batch of"),
    ],
)
def test_a_model_that_cannot_be_batched_is_refused_before_the_run(module, reason):
    gc.collect()
    torch.cuda.empty_cache()
    limit = torch.cuda.memory_reserved() + (7 << 30)
    torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])
    try:
        with Scheduler() as scheduler, pytest.raises(Error, match=f'model "bad".*{reason}'):
            scheduler.add("bad", module, torch.randn(1, 4), max_batch=8)
            scheduler.start()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
