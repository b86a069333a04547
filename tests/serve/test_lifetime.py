"""A server that idles, runs for long, is stopped, fails or is killed."""

import json
import re
import resource
import signal
import subprocess
import threading
import time

import pytest
from support.serving import NEVER, assert_serves, eventually, submit

from sofrito.client import ServerGone


def cpu_seconds(server):
    return int((server.proc / "schedstat").read_text().split()[0]) / 1e9


def resident_kb(server):
    return int(re.search(r"RssAnon:\s*(\d+)", (server.proc / "status").read_text())[1])


def on_hangup(action):
    return lambda: signal.signal(signal.SIGHUP, action)


def flood(sofrito, server, jobs):
    keys = ["arrivals=closed", "rate=", "clients=200", f"jobs={jobs}"]
    keys += [f"{model}.share=0" for model in ("medium", "slow", "endless")]
    sofrito("load", "served.ini", "--server", server.name, *(f"--set={key}" for key in keys))


def test_an_idle_server_and_a_waiting_client_sleep(serve):
    server = serve()
    with server.connect() as client:
        before = time.thread_time()
        assert submit(client, "slow").wait()
        assert time.thread_time() - before < 0.03
        before = cpu_seconds(server)
        time.sleep(0.5)
        assert cpu_seconds(server) - before < 0.05


def test_a_request_wakes_a_sleeping_server(serve):
    # Left asleep, it would look up only every 100 ms.
    with serve().connect() as client:
        waits = []
        for _ in range(10):
            time.sleep(0.005)
            start = time.monotonic()
            submit(client, "quick").wait()
            waits.append(time.monotonic() - start)
        assert sorted(waits)[2] < 0.05


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_finishes_the_jobs_and_the_run(serve, number):
    server = serve("--policy", "fifo", preexec_fn=on_hangup(signal.SIG_DFL))
    with server.connect() as client:
        jobs = [submit(client, "slow") for _ in range(3)]
        server.process.send_signal(number)
        assert jobs[1].wait()
        with pytest.raises(ServerGone, match="stop"):
            submit(client, "quick")
        run = server.end()
        assert all(job.wait(0) for job in jobs)
    assert (run["done"], run["jobs"], run["partial"]) == (3, 3, False)
    assert server.rows("SELECT count(*) FROM runs") == [(1,)]


def test_a_server_under_nohup_outlives_its_terminal(serve):
    server = serve(preexec_fn=on_hangup(signal.SIG_IGN))
    server.process.send_signal(signal.SIGHUP)
    with server.connect() as client:
        assert submit(client, "slow").wait(20)
    assert_serves(server)


def test_the_run_is_finished_though_nobody_reads_its_warnings(serve):
    server = serve()
    server.process.stderr.close()
    with server.connect() as client:
        endless = submit(client, "endless")
        assert submit(client, "quick").wait(20)
        server.process.send_signal(signal.SIGSTOP)
        assert not endless.wait(0.1)
        server.process.send_signal(signal.SIGCONT)
        assert submit(client, "quick").wait(20)
    server.process.terminate()
    with server.process.stdout as output:
        run = json.load(output)
    assert not run["partial"]
    assert "behind the wall clock" in run["warnings"][0]


def test_a_killed_server_is_noticed_within_a_second_and_leaves_its_name_free(serve):
    server = serve()
    with server.connect() as waiting, server.connect() as polling:
        jobs = submit(waiting, "endless"), submit(polling, "endless")
        killed = []
        threading.Timer(
            0.1, lambda: (killed.append(time.monotonic()), server.process.kill())
        ).start()
        with pytest.raises(ServerGone, match="died"):
            jobs[0].wait()
        with pytest.raises(ServerGone, match="died"):
            eventually(lambda: jobs[1].wait(0))
        assert time.monotonic() - killed[0] < 1
        server.kill()
        assert_serves(serve(name=server.name))


def test_a_name_in_use_is_refused_and_its_server_goes_on(serve, sofrito):
    server = serve()
    assert "is running" in sofrito("serve", "light", "--name", server.name, status=1).stderr
    assert_serves(server)


def test_load_fails_when_its_server_dies(serve, sofrito):
    server = serve()
    command = [sofrito.path, "load", "served.ini", "--server", server.name, "--set=jobs=1000000"]
    with subprocess.Popen(command, cwd=sofrito.folder, stderr=subprocess.PIPE, text=True) as load:
        eventually(server.clients)
        server.kill()
        assert server.name in load.communicate(timeout=20)[1]
        assert load.returncode == 1


def test_a_server_that_fails_tells_its_clients_why(serve):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    server = serve(preexec_fn=limit_files)
    with server.connect() as client:
        for _ in range(16):
            submit(client, "quick")
        with pytest.raises(ServerGone, match="the server failed: .*served.db"):
            for _ in range(1_000_000):
                client.wait_any().submit()
    server.end(status=1)


def test_a_policy_that_stalls_does_not_keep_a_server_from_ending(serve, sofrito):
    (sofrito.folder / "never.c").write_text(NEVER)
    server = serve("--policy", "./never.c")
    with server.connect() as client:
        job = submit(client, "quick")
        server.process.terminate()
        with pytest.raises(ServerGone, match="stalled"):
            job.wait(20)
    server.end(status=1)


def test_the_log_can_be_read_while_the_server_idles(serve, sofrito):
    server = serve()
    assert_serves(server)
    eventually(lambda: sofrito.json("report", server.database, "--partial")[0]["done"] == 1)


def test_memory_stays_flat_and_the_log_keeps_to_its_size(serve, sofrito):
    server = serve("--log-size", "500kB", "--set", "quick.replicas=64")
    if re.search(r"lib[at]san", (server.proc / "maps").read_text()):
        pytest.skip("sanitizers hold on to memory")
    bytes_without_jobs = server.database.stat().st_size
    flood(sofrito, server, 30_000)
    before = resident_kb(server)
    flood(sofrito, server, 150_000)
    # A leak of one allocation for each job would come to 4.8 MB.
    assert resident_kb(server) - before < 3000
    assert 0 < server.stop()["done"] < 50_000
    assert server.database.stat().st_size - bytes_without_jobs < 550_000
    assert server.rows("SELECT max(job) FROM jobs") == [(179_999,)]
