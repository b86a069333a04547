"""A client's jobs, against a server on the simulator."""

import gc
import json
import re
import resource
import time

import pytest
from conftest import ROOT
from support.serving import STEPPED, assert_serves, new_name, submit

from sofrito import Error, JobDropped
from sofrito.client import Client, JobRejected, JobTooLarge, QueueFull, ServerGone


def test_a_client_sees_the_models_and_the_sizes_of_their_buffers(serve):
    with serve().connect() as client:
        assert list(client.models) == ["quick", "medium", "slow", "endless"]
        assert client.models["quick"].input_bytes == (3 * 8 * 8 * 2, 5 * 8)
        assert client.models["quick"].output_bytes == (10 * 4,)
        assert client.models["slow"].alone_ns == pytest.approx(300e6, rel=0.01)
        with pytest.raises(Error, match="it has quick, medium"):
            client.acquire("fast")


def test_a_served_workload_needs_no_arrivals(serve):
    assert_serves(serve(workload="[model quick]\nblock_time = 10us\n"))


def test_no_two_buffers_overlap_within_or_between_clients(serve):
    server = serve()
    jobs = [client.acquire("quick") for client in [server.connect(), server.connect()] * 16]
    buffers = [buffer for job in jobs for buffer in job.inputs + job.outputs]
    for mark, buffer in enumerate(buffers):
        buffer[:] = bytes([mark]) * len(buffer)
    assert [set(buffer) for buffer in buffers] == [{mark} for mark in range(len(buffers))]


def test_a_new_client_finds_nothing_of_the_one_before(serve):
    server = serve()
    for _ in range(3):
        with server.connect(1) as client:
            job = client.acquire("quick")
            assert not any(job.inputs[0])
            job.inputs[0][:6] = b"secret"


def test_a_simulated_job_takes_its_time_on_the_wall_clock(serve):
    with serve().connect() as client:
        start = time.monotonic()
        job = submit(client, "slow")
        assert not job.wait(0)
        assert job.wait()
        assert time.monotonic() - start >= job.latency_ns / 1e9 >= 0.3


def test_a_latency_starts_at_the_submission_though_the_server_is_held_up(serve):
    server = serve()
    with server.connect() as client:
        with server.paused():
            jobs = [submit(client, "quick")]
            time.sleep(0.2)
            jobs.append(submit(client, "quick"))
        assert all(job.wait(20) for job in jobs)
    server.stop()
    first, second = server.rows("SELECT arrival_ns, finish_ns - arrival_ns FROM jobs ORDER BY job")
    assert jobs[0].latency_ns == first[1] > 0.2e9
    assert second[0] - first[0] > 0.2e9


def test_waiting_for_any_gives_jobs_as_they_end(serve):
    with serve().connect() as client:
        endless, slow, quick = (submit(client, name) for name in ("endless", "slow", "quick"))
        assert [client.wait_any(), client.wait_any()] == [quick, slow]
        assert (slow.number, quick.number) == (1, 2)
        assert client.wait_any(0.01) is None
        assert not endless.wait(0.01)


def test_a_full_client_and_a_full_server_give_distinct_answers(serve):
    server = serve("--queue", 2)
    with server.connect(3) as client:
        jobs = [submit(client, "slow") for _ in range(3)]
        with pytest.raises(QueueFull):
            client.acquire("slow")
        with pytest.raises(JobRejected):
            jobs[2].wait()
        assert jobs[0].wait()
        jobs[2].submit()
        assert jobs[2].wait()
    assert server.stop()["rejected"] == 1
    outcomes = server.rows("SELECT job, outcome FROM jobs ORDER BY job")
    assert outcomes == [(0, "done"), (1, "done"), (2, "rejected"), (3, "done")]


def test_a_job_that_the_policy_drops_says_so(serve):
    policy = ROOT / "docs" / "examples" / "drop_late.c"
    with serve("--policy", policy, "--set", "slow.deadline=1ms").connect() as client:
        with pytest.raises(JobDropped):
            submit(client, "slow").wait()


def test_a_job_chooses_its_steps(serve, sofrito):
    server = serve(workload=STEPPED)
    with server.connect() as client:
        typical = submit(client, "chat")
        assert typical.wait()
        job = client.acquire("chat")
        for term in job.model.terms:
            job.choose(term, count=0)
        pytest.raises(Error, job.submit)
        job.choose("prefill", size=300)
        job.choose("decode", count=7)
        job.submit()
        assert job.wait()
        assert 0 < job.first_step_ns < job.latency_ns
    keys = ["--set", "chat.steps=prefill(100), decode*2"]
    assert "step_us" in sofrito.json("load", "served.ini", "--server", server.name, *keys)
    server.stop()
    assert server.rows("SELECT steps FROM jobs ORDER BY job") == [(4,), (8,)] + [(3,)] * 20
    # A time from the arrival would include however long the server took to wake.
    small, large = server.rows("SELECT first_step_ns - start_ns FROM jobs ORDER BY job LIMIT 2")
    assert 2 * small[0] < large[0]


def test_a_job_that_is_larger_than_every_profile_is_refused(serve):
    server = serve(workload=STEPPED)
    with server.connect() as client:
        job = client.acquire("chat")
        job.choose("prefill", size=513)
        job.submit()
        pytest.raises(JobTooLarge, job.wait)
        for size, count in (512, 1), (513, 0):
            job.choose("prefill", size=size, count=count)
            job.submit()
            assert job.wait()
    server.stop()
    outcomes = server.rows("SELECT outcome, steps FROM jobs ORDER BY job")
    assert outcomes == [("rejected", 0), ("done", 4), ("done", 3)]


def test_calls_out_of_order_are_refused_and_harm_nothing(serve):
    with serve().connect(1) as client:
        job = client.acquire("slow")
        for call in (job.wait, client.wait_any):
            pytest.raises(Error, call)
        job.submit()
        for call in (job.submit, job.release):
            pytest.raises(Error, call)
        assert job.wait()
        job.release()
        later = client.acquire("quick")
        pytest.raises(Error, job.submit)
        later.submit()
        assert later.wait()


def test_a_buffer_outlives_its_client(serve):
    client = serve().connect()
    job = submit(client, "endless")
    buffer = client.acquire("quick").inputs[0]
    client.close()
    pytest.raises(ServerGone, job.wait)
    del client, job
    gc.collect()
    buffer[0] = 7
    assert buffer[0] == 7


def test_limits_on_clients_and_their_memory_hold(serve):
    server = serve("--clients", 1, "--client-memory", "1MB", "--set", "slow.input=300000 uint8")
    with server.connect(1000) as client:
        assert client.queue_size == 3
        with pytest.raises(ServerGone, match="--clients"):
            server.connect()


def test_each_client_has_room_for_its_socket_or_the_server_does_not_start(serve, sofrito):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 500))

    server = serve("--clients", 40, preexec_fn=limit_files)
    clients = [server.connect(1) for _ in range(40)]
    assert all(submit(client, "quick").wait(20) for client in clients)
    command = ("serve", "light", "--name", new_name(), "--clients", 500)
    assert "lower --clients" in sofrito(*command, status=2, preexec_fn=limit_files).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "--name"),
        (["--name", "a/b"], "cannot name a server"),
        (["--name", new_name(), "--group", "no such group"], "there is no group"),
        (["--name", new_name(), "--set", "resnet18.output=1x"], "not a shape"),
        (["--name", new_name(), "--set", "resnet18.input=9999999999x9999999999"], "not a shape"),
        (["--name", new_name(), "--client-memory", "1kB"], "raise --client-memory"),
    ],
    ids=range(6),
)
def test_a_server_that_cannot_work_says_why_and_logs_nothing(sofrito, arguments, words):
    assert words in sofrito("serve", "light", *arguments, status=2).stderr
    assert not (sofrito.folder / "sofrito.db").exists()


def test_a_missing_server_is_named(sofrito):
    name = new_name()
    with pytest.raises(ServerGone, match=f'"{name}": it is not running'):
        Client(name)
    assert "sofrito serve" in sofrito("load", "light", "--server", name, status=1).stderr


def test_load_plays_the_same_jobs_as_run(serve, sofrito):
    server = serve()
    seen = sofrito.json("load", "served.ini", "--server", server.name, "--db", "seen.db")
    served, run = server.stop(), sofrito.json("run", "served.ini")
    for name, model in run["models"].items():
        assert seen["models"][name]["done"] == served["models"][name]["done"] == model["done"]
    assert seen["latency_us"]["mean"] > served["latency_us"]["mean"]
    assert sofrito.json("report", "seen.db")[0]["done"] == 100


def test_load_counts_the_wait_for_a_place_in_its_own_queue(serve, sofrito):
    keys = ["--set=rate=inf", "--set=jobs=20", "--set=quick.share=0", "--queue=1"]
    seen = sofrito.json("load", "served.ini", "--server", serve().name, *keys)
    assert seen["latency_us"]["max"] > 20 * 5000
    assert "19 of 20 jobs waited in the client" in seen["warnings"][0]


def test_load_refuses_a_model_that_the_server_lacks(serve, sofrito):
    assert "has no model" in sofrito("load", "light", "--server", serve().name, status=2).stderr


def test_load_refuses_steps_in_another_order_than_the_servers(serve, sofrito):
    chat = "[model chat]\nprofile.a = resnet18\nprofile.b = resnet50\nsteps = "
    server = serve(workload=chat + "a*2, b*3\n")
    (sofrito.folder / "other.ini").write_text(f"[workload]\nrate = 9\njobs = 1\n{chat}b*3, a*2\n")
    assert "other `steps`" in sofrito("load", "other.ini", "--server", server.name, status=2).stderr


@pytest.mark.parametrize("keys", ["", "input = 1x3x224x224 float16"])
def test_the_clients_in_the_docs_are_the_ones_that_work(serve, capsys, keys):
    page = (ROOT / "docs" / "serving.md").read_text()
    # tests/package/check builds and runs this one.
    assert (ROOT / "docs" / "examples" / "client.c").read_text() in page
    server = serve(workload=f"[model resnet18]\nprofile = resnet18\n{keys}\n")
    exec(re.search("```python(.*?)```", page, re.DOTALL)[1].replace("demo", server.name))
    assert int(capsys.readouterr().out.split()[0]) > 0
    assert server.stop()["done"] == 1


def test_a_served_run_does_not_claim_the_arrivals_that_it_never_used(serve):
    server = serve("--set=slow.arrivals=poisson", "--set=slow.rate=3", "--set=slow.share=")
    assert_serves(server)
    server.stop()
    ((options,),) = server.rows("SELECT options FROM runs")
    keys = set(json.loads(options))
    assert {"device", "slow.replicas", "policy.slots"} <= keys
    assert not keys & {"arrivals", "rate", "jobs", "slow.arrivals", "slow.rate"}
