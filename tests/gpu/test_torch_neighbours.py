"""Sofrito beside other parts of PyTorch. They change the process, so each test has its own."""

import importlib.util
import os
import subprocess
import sys
import textwrap

import pytest
from conftest import PACKAGE_FOLDER, has_gpu

if not importlib.util.find_spec("torch") or not has_gpu():
    pytest.skip("there is no GPU, or no PyTorch", allow_module_level=True)


@pytest.fixture
def run(tmp_path):
    def run_script(*parts):
        environment = {**os.environ, "PYTHONPATH": PACKAGE_FOLDER}
        environment.pop("CUDA_DEVICE_MAX_CONNECTIONS", None)
        (tmp_path / "script.py").write_text("".join(map(textwrap.dedent, parts)))
        command = [sys.executable, "script.py"]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done

    return run_script


SLEEPER = """
    import csv, pytest, sofrito, torch

    x = torch.ones(4, device="cuda")

    def sleeper(x):
        torch.cuda._sleep(400_000)
        return x + 1

    def saved_ns():
        sofrito.Scheduler().add("sleeper", sleeper, x, replicas=1).save_profile("sleeper.csv")
        rows = csv.DictReader(line for line in open("sleeper.csv") if not line.startswith("#"))
        return int(next(rows)["duration_ns"])

    def profiled_ns(profiler):
        return 1000 * max(event.device_time for event in profiler.events())
"""


@pytest.mark.parametrize("sofrito_first", [False, True])
def test_a_profile_agrees_with_torch_profiler_whichever_ran_first(run, sofrito_first):
    run(
        SLEEPER,
        "saved_ns()\n" * sofrito_first,
        """
        for _ in range(2):
            with torch.profiler.profile() as profiler:
                sleeper(x)
                torch.cuda.synchronize()
            assert 100_000 < profiled_ns(profiler) < 1_000_000, profiled_ns(profiler)
            assert saved_ns() == pytest.approx(profiled_ns(profiler), rel=0.15)
            with sofrito.Scheduler() as scheduler:
                assert torch.equal(scheduler.add("f", sleeper, x).submit(x).result(), x + 1)
        """,
    )


def test_an_active_profiler_is_left_alone(run):
    run(
        SLEEPER,
        """
        with torch.profiler.profile() as profiler:
            with pytest.raises(sofrito.Error, match="which another profiler is using"):
                saved_ns()
            torch.cuda._sleep(40_000_000)
            torch.cuda.synchronize()
        assert profiled_ns(profiler) > 10_000_000
        """,
    )


@pytest.mark.parametrize(
    ("first", "warned"), [("torch.cuda.is_available()", True), ("import sofrito", False)]
)
def test_a_driver_that_started_before_the_import_is_warned_of(run, first, warned):
    done = run(
        f"""
        import torch
        {first}
        import sofrito
        torch.cuda.is_available()
        with sofrito.Scheduler() as scheduler:
            scheduler.add_profile("m", "resnet18").submit().result()
        """
    )
    assert ("CUDA has 8 hardware queues, not 32" in done.stderr) == warned


def test_a_compiled_model_runs_alone_and_in_batches(run):
    run(
        """
        import sofrito, torch

        def function(x):
            return (x.sin() * 2).softmax(-1)

        compiled = torch.compile(function)
        inputs = [torch.randn(1, 256, device="cuda") for _ in range(50)]
        with sofrito.Scheduler("srpt:grain=job", partitions={"some": 16}) as scheduler:
            alone = scheduler.add("alone", compiled, inputs[0], partition="some")
            batched = scheduler.add("batched", compiled, inputs[0], max_batch=4, batch_delay="5ms")
            futures = [(x, alone.submit(x), batched.submit(x)) for x in inputs]
        with torch.no_grad():
            for x, one, row in futures:
                assert torch.equal(one.result(), compiled(x))
                torch.testing.assert_close(row.result(), function(x))
        """
    )


def test_a_model_compiled_to_reduce_overhead_is_refused_with_the_cause(run):
    run(
        """
        import pytest, sofrito, torch

        compiled = torch.compile(lambda x: x.sin() * 2, mode="reduce-overhead")
        x = torch.randn(256, device="cuda")
        with sofrito.Scheduler() as scheduler:
            with pytest.raises(sofrito.CaptureError, match="a CUDA graph of its own.*reduce-over"):
                scheduler.add("bad", compiled, x)
            assert torch.equal(scheduler.add("good", torch.relu, x).submit(x).result(), x.relu())
        """
    )


def test_steps_keep_their_workspace_when_pytorch_frees_its_own(run):
    run(
        """
        import sofrito, torch

        # A long inner dimension makes cuBLAS split the sum, through its workspace.
        module = torch.nn.Linear(1 << 16, 64, bias=False).half()

        class Replica:
            def __init__(self, module):
                self.module = module
                self.inputs = (torch.zeros(64, 1 << 16, device="cuda").half(),)
                self.outputs = torch.zeros(64, 64, device="cuda").half()

            def step(self):
                self.outputs.copy_(self.module(*self.inputs))

        x = torch.randn(64, 1 << 16, device="cuda").half()
        with sofrito.Scheduler() as scheduler:
            model = scheduler.add_steps("m", sofrito.Steps(module, Replica), "step*1", replicas=1)
            before = model.submit(x).result()
            torch._C._cuda_clearCublasWorkspaces()
            torch.cuda.empty_cache()
            assert torch.equal(model.submit(x).result(), before)
        """
    )
