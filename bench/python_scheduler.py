"""What sofrito.Scheduler costs a Python program, beside replaying the model's own CUDA graph.

Both sides copy each job's input in and its output out. A lone job must take at most 1.25 times
its graph's time. It needs a GPU, PyTorch and torchvision:

    PYTHONPATH=build/python python3 bench/python_scheduler.py

With the argument `sim` it needs none of those, and shows only where a simulated job's time goes.
"""

import concurrent.futures
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import sofrito

LONE_JOBS, PAUSED_JOBS, BURST_JOBS = 500, 100, 3000
PAUSE_SECONDS = 0.005  # long enough for the dispatcher to fall asleep
TARGET = 1.25

Submit = Callable[[], Any]


def median_us(job: Callable[[], object], count: int, pause_seconds: float = 0) -> float:
    times = []
    for _ in range(count):
        if pause_seconds:
            time.sleep(pause_seconds)
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1e6


def measure(submit: Submit, wait: Callable[[Any], object]) -> list[float]:
    alone = median_us(lambda: wait(submit()), LONE_JOBS)
    after_pause = median_us(lambda: wait(submit()), PAUSED_JOBS, PAUSE_SECONDS)
    started = time.perf_counter()
    for job in [submit() for _ in range(BURST_JOBS)]:
        wait(job)
    return [alone, after_pause, BURST_JOBS / (time.perf_counter() - started)]


def break_down(submit: Submit, wait: Callable[[Any], object], pause_seconds: float) -> list[float]:
    rows = []
    for _ in range(PAUSED_JOBS):
        if pause_seconds:
            time.sleep(pause_seconds)
        started_ns = time.perf_counter_ns()
        job = submit()
        submitted_ns = time.perf_counter_ns()
        wait(job)
        total_ns = time.perf_counter_ns() - started_ns
        submit_ns = submitted_ns - started_ns
        rows.append((submit_ns, job.latency_ns, total_ns - submit_ns - job.latency_ns, total_ns))
    return [statistics.median(column) / 1e3 for column in zip(*rows, strict=True)]


def print_breakdown(submit: Submit) -> None:
    """The job is under way before `submit` returns, so the way back reads a little short."""
    result = lambda job: job.result()  # noqa: E731
    print(f"\n{'A lone job, median µs':36}{'submit':>8}{'in C':>8}{'back':>8}{'total':>8}")
    for label, wait, pause_seconds in [
        ("result()", result, 0),
        ("result(), after a pause", result, PAUSE_SECONDS),
        ("through the collecting thread", lambda job: concurrent.futures.wait([job]), 0),
    ]:
        parts = break_down(submit, wait, pause_seconds)
        print(f"{label:36}" + "".join(f"{part:8.0f}" for part in parts))


def measure_own_graph(torch: Any, module: Any, image: Any) -> list[float]:
    static, graph = image.clone(), torch.cuda.CUDAGraph()
    with torch.no_grad():
        module(static)
        with torch.cuda.graph(graph):
            output = module(static)

    def submit() -> Any:
        static.copy_(image)
        graph.replay()
        return output.clone()

    stream = torch.cuda.current_stream()
    return measure(submit, lambda _: stream.synchronize())


def compare_on_gpu() -> bool:
    import torch
    import torchvision

    module = torchvision.models.resnet18().eval().cuda()
    image = torch.randn(1, 3, 224, 224, device="cuda")
    own = measure_own_graph(torch, module, image)
    with sofrito.Scheduler() as scheduler:
        model = scheduler.add("resnet18", module, image)
        scheduler.start()
        ours = measure(lambda: model.submit(image), lambda job: job.result())
        print(f"ResNet-18, batch 1, on {torch.cuda.get_device_name()}")
        print(f"{'':36}{'own graph':>10}{'scheduler':>10}{'ratio':>7}")
        labels = ["a lone job, median µs", "the same after a pause", "a burst, jobs/s"]
        for label, a, b in zip(labels, own, ours, strict=True):
            print(f"{label:36}{a:10.0f}{b:10.0f}{b / a:7.2f}")
        print_breakdown(lambda: model.submit(image))
    return ours[0] <= TARGET * own[0]


def main() -> None:
    if sys.argv[1:] == ["sim"]:
        with sofrito.Scheduler(backend="sim", keys={"device": "ideal"}) as scheduler:
            print_breakdown(scheduler.add_profile("lone", block_time="450us").submit)
    elif not compare_on_gpu():
        sys.exit(f"MISSED: a lone job takes over {TARGET} times its graph's time")


if __name__ == "__main__":
    main()
