"""sofrito.Scheduler on the simulated backend, which needs neither a GPU nor PyTorch."""

import concurrent.futures
import contextlib
import gc
import queue
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
import weakref

import pytest
from conftest import ROOT

from sofrito import Error, JobDropped, Scheduler

POLICY = """
#include <sofrito/policy.h>
static sf_decision pick(void *state, const sf_host *host) {
    return DECISION;
}
SF_POLICY(odd, .summary = "for a test", .pick = pick)
"""


def simulated(policy="srpt", **options):
    return Scheduler(policy, backend="sim", keys={"device": "ideal"}, **options)


def rows(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute(sql).fetchall()


def test_a_job_takes_no_less_than_its_time_on_the_wall_clock():
    with simulated() as scheduler:
        model = scheduler.add_profile("m", kernels=3, block_time="20ms")
        scheduler.start()
        started = time.monotonic()
        assert model.submit().result(timeout=60) is None
        assert time.monotonic() - started >= 0.06


def test_a_future_can_be_cancelled_until_its_job_starts(tmp_path):
    with simulated("streams", database=tmp_path / "run.db") as scheduler:
        held = scheduler.add_profile("held", block_time="1us", max_batch=3, batch_delay="1min")
        slow = scheduler.add_profile("slow", block_time="300ms", blocks=1)
        quick = scheduler.add_profile("quick", block_time="1us", blocks=1)
        started, waiting = slow.submit(), held.submit()
        quick.submit().result(timeout=60)
        assert not started.cancel()
        assert waiting.cancel() and waiting.cancel() and waiting.cancelled()
        assert not concurrent.futures.wait([started, waiting], timeout=30).not_done
        pytest.raises(concurrent.futures.CancelledError, waiting.result)
        assert started.result() is None
    outcomes = rows(tmp_path / "run.db", "SELECT outcome FROM jobs ORDER BY job")
    assert outcomes == [("done",), ("dropped",), ("done",)]


def test_a_future_that_has_ended_does_not_keep_the_models_alive():
    with simulated() as scheduler:
        future = scheduler.add_profile("quick", block_time="1us").submit()
    watched = weakref.ref(scheduler)
    del scheduler
    gc.collect()
    assert future.done() and not future.cancel() and watched() is None


def test_a_job_has_the_steps_that_it_is_given_else_the_typical_ones(tmp_path):
    keys = {"steps": "prefill(8), decode*3"}
    for name, us in {"prefill.8": 100, "prefill.64": 400, "decode": 10}.items():
        (tmp_path / name).write_text(f"duration_us,blocks,threads,registers\n{us},1,32,32\n")
        keys[f"profile.{name}"] = tmp_path / name
    with simulated(database=tmp_path / "run.db") as scheduler:
        chat = scheduler.add_profile("chat", **keys)
        chat.submit().result(timeout=60)
        chat.submit_steps(sizes={"prefill": 9}).result(timeout=60)
        chat.submit_steps(counts={"decode": 7}).result(timeout=60)
        for counts in {"decoder": 1}, {"prefill": 0, "decode": 0}, {"decode": 1 << 40}:
            with pytest.raises(ValueError, match="steps"):
                chat.submit_steps(counts=counts)
        with pytest.raises(ValueError, match="largest profile"):
            chat.submit_steps(sizes={"prefill": 65})
    done = rows(tmp_path / "run.db", "SELECT steps, finish_ns - start_ns FROM jobs")
    assert done == [(4, 130_000), (4, 430_000), (8, 170_000)]


def test_a_job_that_would_take_decades_is_refused_and_fails_no_other(tmp_path):
    (tmp_path / "step").write_text("duration_us,blocks,threads,registers\n2000000,1,32,32\n")
    with simulated() as scheduler:
        long = scheduler.add_profile("long", steps="a*2", **{"profile.a": tmp_path / "step"})
        other = scheduler.add_profile("other", block_time="20ms").submit()
        with pytest.raises(ValueError, match="steps"):
            long.submit_steps(counts={"a": 10**9})
        assert other.exception(timeout=60) is None


def test_the_policy_orders_the_jobs_that_wait():
    order = []
    with simulated("srpt:grain=job,slots=1") as scheduler:
        times = {"first": "300ms", "long": "2ms", "short": "1ms"}
        models = [scheduler.add_profile(name, block_time=time) for name, time in times.items()]
        for model in models:
            model.submit().add_done_callback(lambda _, name=model.name: order.append(name))
            time.sleep(0.01)
    assert order == ["first", "short", "long"]


def test_every_job_from_many_threads_through_a_small_queue_is_logged_once(tmp_path):
    with simulated(database=tmp_path / "run.db", experiment="mine", queue_size=3) as scheduler:
        model = scheduler.add_profile("a model", block_time="1us")
        with concurrent.futures.ThreadPoolExecutor(4) as threads:
            futures = list(threads.map(lambda _: model.submit(), range(500)))
    assert all(future.done() and not future.exception() for future in futures)
    assert rows(tmp_path / "run.db", "SELECT experiment, rate FROM runs") == [("mine", None)]
    jobs = rows(tmp_path / "run.db", "SELECT job, model, outcome FROM jobs ORDER BY job")
    assert jobs == [(job, "a model", "done") for job in range(500)]


def test_callers_that_wait_for_short_jobs_get_each_outcome_once():
    def run_jobs(_):
        for number in range(150):
            future = model.submit()
            with contextlib.suppress(concurrent.futures.TimeoutError):
                future.result(timeout=number * 2e-6)
            assert future.exception(timeout=60) is None
            assert future.latency_ns >= 150_000

    # One outcome that gave its room back twice, or never, would fail or hang a later job.
    with simulated(queue_size=2) as scheduler:
        model = scheduler.add_profile("m", block_time="150us")
        with concurrent.futures.ThreadPoolExecutor(3) as threads:
            list(threads.map(run_jobs, range(3)))


def test_a_callback_may_submit_but_never_waits_for_room():
    full = threading.Event()

    def submit_two(_):
        model.submit()
        with pytest.raises(queue.Full):
            model.submit()
        full.set()

    with simulated(queue_size=1) as scheduler:
        model = scheduler.add_profile("m", block_time="200ms")
        model.submit().add_done_callback(submit_two)
        assert full.wait(60)


def test_an_idle_scheduler_sleeps():
    with simulated() as scheduler:
        scheduler.add_profile("m", "resnet18").submit().result(timeout=60)
        before = time.process_time()
        time.sleep(0.3)
        assert time.process_time() - before < 0.01


def test_closing_without_waiting_fails_the_jobs_and_leaves_the_run_partial(tmp_path):
    scheduler = simulated(database=tmp_path / "run.db")
    model = scheduler.add_profile("m", block_time="1h")
    futures = [model.submit() for _ in range(20)]
    scheduler.close(wait=False)
    assert all("stopped" in str(future.exception(timeout=0)) for future in futures)
    assert rows(tmp_path / "run.db", "SELECT count(*) FROM partial_runs") == [(1,)]
    with pytest.raises(Error, match="closed"):
        model.submit()


def test_a_dropped_job_and_a_stalled_policy_reach_the_caller(sofrito):
    def scheduler_deciding(name, decision):
        (sofrito.folder / name).write_text(POLICY.replace("DECISION", decision))
        return simulated(str(sofrito.folder / name))

    with scheduler_deciding(
        "drop.c", "(sf_decision){SF_DROP, .job = sf_best(host, 0)}"
    ) as scheduler:
        with pytest.raises(JobDropped):
            scheduler.add_profile("m", "resnet18").submit().result(timeout=60)
    scheduler = scheduler_deciding("wait.c", "(sf_decision){0}")
    future = scheduler.add_profile("m", "resnet18").submit()
    with pytest.raises(Error, match="stalled"):
        scheduler.close()
    assert "stalled" in str(future.exception(timeout=0))


def test_a_dropped_job_costs_the_rest_of_its_batch_nothing(sofrito):
    best = "sf_best(host, 0)"
    decision = f"(sf_decision){{{best}->id == 0 && {best}->dispatched_ns ? SF_DROP : SF_DISPATCH, "
    (policy := sofrito.folder / "drop.c").write_text(
        POLICY.replace("DECISION", decision + f".job = {best}}}")
    )
    batching = {"max_batch": 4, "batch_sizes": [1, 4], "batch_delay": "1min"}
    with simulated(str(policy), database=sofrito.folder / "run.db") as scheduler:
        model = scheduler.add_profile("m", kernels=5, block_time="1ms", grain="kernel", **batching)
        dropped, *others = [model.submit() for _ in range(4)]
        pytest.raises(JobDropped, dropped.result, 60)
        assert [future.result(60) for future in others] == [None] * 3
    query = "SELECT finish_ns - start_ns FROM jobs WHERE outcome = 'done'"
    assert rows(sofrito.folder / "run.db", query) == [(5_000_000,)] * 3


def test_mistakes_are_explained():
    scheduler = simulated()
    model = scheduler.add_profile("m", "resnet18", priorty=1)
    with pytest.raises(Error, match='did you mean "priority"'):
        model.submit()
    with pytest.raises(ValueError, match="already"):
        scheduler.add_profile("m", "resnet18")
    with pytest.raises(ValueError, match="a name holds"):
        scheduler.add_profile("m]\n[workload", "resnet18")
    with simulated() as scheduler:
        scheduler.add_profile("m", "resnet18").submit()
        with pytest.raises(Error, match="before the scheduler starts"):
            scheduler.add_profile("late", "resnet18")


def test_a_program_that_forks_and_never_closes_finishes_its_run_without_pytorch(python_m):
    program = (
        "import os, sofrito, sys\n"
        "scheduler = sofrito.Scheduler(backend='sim', database='run.db')\n"
        "scheduler.add_profile('m', block_time='50ms').submit()\n"
        "os.fork() and os.wait()\n"
        "assert 'torch' not in sys.modules\n"
    )
    subprocess.run([sys.executable, "-c", program], cwd=python_m.folder, check=True, timeout=60)
    assert rows(python_m.folder / "run.db", "SELECT outcome FROM jobs") == [("done",)]


def test_python_runs_the_same_command_line(sofrito, python_m):
    sweep = ["sweep", "short-long", "--policy", "fifo", "--vary", "rate=10,20", "--set", "jobs=50"]
    ours, theirs = python_m.json(*sweep, "--db", "a.db"), sofrito.json(*sweep, "--db", "b.db")
    assert [run["latency_us"] for run in ours] == [run["latency_us"] for run in theirs]
    assert "did you mean" in python_m("run", "light", "--set", "rat=1", status=2).stderr


def test_a_library_that_does_not_load_is_one_line_and_no_traceback(python_m):
    shutil.copytree(ROOT / "python" / "sofrito", python_m.folder / "sofrito")
    (line,) = python_m("--version", status=1).stderr.splitlines()
    assert line.startswith("sofrito: ") and "libsofrito.so" in line and "install-deps" in line
