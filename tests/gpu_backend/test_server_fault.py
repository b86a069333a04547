"""A server whose GPU faults, on the fake driver."""

import os
import signal
import time

import pytest
from conftest import FAKES
from support.serving import eventually, submit

from sofrito.client import ServerGone

pytestmark = pytest.mark.skipif(
    not (FAKES / "libplugin.so").exists(), reason="needs the CUDA Toolkit"
)

# Each variable names a file in the server's folder, which switches its effect on.
SWITCHES = {
    "FAKE_CUDA_FAULT": "fault",
    "FAKE_CUDA_HUNG": "hung",
    "FAKE_CUDA_SILENT": "silent",
    "FAKE_NVML_XID": "xid",
}
OPTIONS = {
    "workload": f"[model own]\nplugin = {FAKES / 'libplugin.so'}\nreplicas = 1\n",
    "env": {**os.environ, "LD_LIBRARY_PATH": str(FAKES), **SWITCHES},
}


def report_xid(folder):
    (folder / "xid").touch()
    eventually(lambda: not (folder / "xid").exists())


def test_every_waiting_client_is_told_why_and_a_new_server_takes_the_name(serve, sofrito):
    fault = sofrito.folder / "fault"
    server = serve("--backend=gpu", **OPTIONS)
    with server.connect() as culprit, server.connect() as bystander:
        assert submit(culprit, "own").wait(20)
        fault.touch()
        for client in culprit, bystander:
            with pytest.raises(ServerGone, match="a kernel failed on the GPU"):
                submit(client, "own").wait(20)
    server.end(status=1)
    assert server.rows("SELECT count(*) FROM partial_runs") == [(1,)]

    fault.unlink()
    with serve("--backend=gpu", name=server.name, **OPTIONS).connect() as client:
        assert submit(client, "own").wait(20)


def test_clients_hear_of_a_fault_while_the_driver_is_still_silent(serve, sofrito):
    server = serve("--backend=gpu", **OPTIONS)
    with server.connect() as client:
        assert submit(client, "own").wait(20)
        (sofrito.folder / "silent").touch()
        (sofrito.folder / "fault").touch()
        report_xid(sofrito.folder)
        with pytest.raises(ServerGone, match="failed on the GPU: the card reported Xid 43"):
            submit(client, "own").wait(3)
    (sofrito.folder / "silent").unlink()
    server.end(status=1)


@pytest.mark.parametrize("pause_s", [0, 0.4])
def test_an_error_of_another_process_leaves_a_long_job_running(serve, sofrito, pause_s):
    server = serve("--backend=gpu", **OPTIONS)
    with server.connect() as client:
        assert submit(client, "own").wait(20)
        (sofrito.folder / "hung").touch()
        long = submit(client, "own")
        report_xid(sofrito.folder)
        server.process.send_signal(signal.SIGSTOP)
        time.sleep(pause_s)
        server.process.send_signal(signal.SIGCONT)
        assert not long.wait(0.6)
        (sofrito.folder / "fault").touch()
        with pytest.raises(ServerGone, match="cuStreamQuery"):
            long.wait(20)
    server.end(status=1)
