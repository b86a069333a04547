"""Small files with the traits of real exports, and other files of each kind."""

import contextlib
import json
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest
from test_trace_choice import Trace

DATA = Path(__file__).resolve().parents[1] / "traces/data/ordinary"


@pytest.fixture
def inspect(sofrito):
    """Gives the totals of a file or a text, with the job's as job_*, and the warnings."""

    def inspect(source, *flags):
        if isinstance(source, str):
            (sofrito.folder / "file").write_text(source)
        done = sofrito("inspect", "--json", "file" if isinstance(source, str) else source, *flags)
        found = json.loads(done.stdout)
        return found | {f"job_{k}": v for k, v in found.get("job", {}).items()}, done.stderr

    return inspect


@pytest.fixture
def refusal(sofrito):
    def refusal(text, *flags):
        (sofrito.folder / "file").write_text(text)
        return sofrito("inspect", "file", *flags, status=2).stderr

    return refusal


@pytest.fixture
def trace(tmp_path):
    return Trace(tmp_path / "trace.json", lag=3)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


READINGS = {
    "lost_first_kernels.json": ({"kernels": 2, "kernel_ns": 50000}, "2 launches have no kernel"),
    "lost_steps_outvote.json": ({"job_kernels": 4, "job_duration_ns": 120000}, "4 launches have"),
    "end_time_zero.sqlite": ({"kernel_ns": 12000}, "left their end at 0: 1"),
    "absurd_copy.json": ({"kernels": 3, "copies": 1}, "copies and memsets that outlast"),
    "seconds_mooncake_keys.jsonl": ({"requests": 4, "span_s": 1.5}, "time_unit"),
    "onnxruntime.json": ({"kernel_ns": 34000, "blocks": 198, "kernels_without_grid": 0}, ""),
    "jax_trace.json": ({"kernels": 2, "kernel_ns": 22000, "blocks": 68}, ""),
    "merged_ranks_same_device.json": (
        {"kernels": 12, "job_kernels": 3, "job_duration_ns": 90000, "job_iterations": 2},
        "",
    ),
    "head_after_annotation.json": ({"job_kernels": 13, "job_duration_ns": 240000}, ""),
    "vllm_bench_result.json": ({"requests": 4, "span_s": 1.5}, ""),
    "vllm_bench_result.json --time-column start_times --time-unit s": ({"span_s": 1.5}, ""),
    "nested_time_key.jsonl": ({"requests": 3, "span_s": 1.5}, ""),
    "nested_time_key.jsonl --time-column metadata.request_start_ns": ({"span_s": 1.5}, ""),
    "mooncake_session_delay.jsonl": ({"requests": 2, "span_s": 1.5}, "delay"),
    "mooncake_no_output_length.jsonl": ({"requests": 3, "span_s": 1.5}, ""),
    "vidur.csv": ({"requests": 3, "span_s": 1.5}, ""),
    "rocprofv3_kernel_trace.csv": ({"kernels": 2, "kernel_ns": 10500, "blocks": 40}, ""),
    "nsight_compute_raw_page.csv": ({"kernel_ns": 11750, "blocks": 42}, "Nsight Compute times"),
    "cupti_counters_mode.json": ({"kernels": 0}, "counters replaced"),
    "managed_memory_faults.sqlite": ({"job_duration_ns": 100000}, ""),
    "prompt_starts_with_hash.csv": ({"requests": 4}, ""),
}


@pytest.mark.parametrize("command", READINGS)
def test_an_ordinary_file_gives_its_totals_and_warns_only_of_a_fault(inspect, command):
    (name, *flags), (expected, warning) = command.split(), READINGS[command]
    found, warnings = inspect(DATA / name, *flags)
    assert {key: found[key] for key in expected} == expected
    assert warning in warnings and bool(warnings) == bool(warning)


@pytest.mark.parametrize(
    "command, cause",
    [
        ("log.tar.gz --time-column created", "tar archive"),
        ("trtexec_profile.json", "trtexec"),
        ("nginx_access.log --time-column time", "access log"),
    ],
)
def test_a_file_that_is_not_read_is_named(sofrito, command, cause):
    name, *flags = command.split()
    assert cause in sofrito("inspect", DATA / name, *flags, status=2).stderr


OTHERS = {
    "a delay but no time": '{"session_id": "s", "delay": 400, "input_length": 20}',
    "rocprofv3's hardware counters": '"Kernel_Name","Counter_Name","Counter_Value"\n',
    "trtexec": "[I] === Profile (100 iterations ) ===\n",
    "ncu --csv": "==PROF== Connected to process 9\n  Section: Launch Statistics\n",
}


@pytest.mark.parametrize("cause", OTHERS)
def test_another_output_of_a_known_tool_is_named(refusal, cause):
    assert cause in refusal(OTHERS[cause])


ENVOY = "".join(f'[2025-02-03T10:00:0{s}.310Z] "POST /v1 HTTP/2" 200 - 154\n' for s in (0, 1, 4))


@pytest.mark.parametrize("log", [(DATA / "nginx_access.log").read_text(), ENVOY])
def test_the_advice_for_an_access_log_works(sofrito, refusal, inspect, log):
    advice = refusal(log).split("`")[1].replace("LOG", "file")
    subprocess.run(advice, shell=True, cwd=sofrito.folder, check=True)
    found, _ = inspect(sofrito.folder / "times.csv", "--time-column", "time")
    assert (found["requests"], found["span_s"]) == (3, 4)


def launch_only(trace, name="cudaLaunchKernel"):
    trace.event("cuda_runtime", name, trace.now, 1, 1, correlation=len(trace.events) + 1)
    trace.now += 20


@pytest.mark.parametrize("call", ["cudaLaunchKernelExC", "cuLaunchKernel", "cudaGraphLaunch"])
def test_the_step_that_lost_no_kernel_is_typical(trace, inspect, call):
    for step in range(4):
        with trace.range(f"ProfilerStep#{step}"):
            trace.run("a", "b")
            trace.run("c") if step == 0 else launch_only(trace, call)
    found, warnings = inspect(trace.save())
    assert (found["job_range"], found["job_kernels"]) == ("ProfilerStep#0", 3)
    assert "3 launches have no kernel" in warnings


def test_launches_that_run_nothing_are_not_lost(trace, inspect):
    for call in "StreamBeginCapture", "LaunchKernel", "StreamEndCapture", "LaunchHostFunc":
        launch_only(trace, "cuda" + call)
    launch_only(trace, "cudaMemsetAsync")
    trace.run("a", us=500)
    launch_only(trace)  # the recording ends while it waits for "a"
    assert inspect(trace.save())[1] == ""


@pytest.mark.parametrize("name", ["step[DECODE]", "execute_model"])
@pytest.mark.parametrize("before, after", [([], ["head"]), (["Memcpy HtoD"], [])])
def test_work_beside_each_annotation_is_part_of_the_job(trace, inspect, name, before, after):
    for step in range(3):
        trace.run(*before, us=1)
        with trace.range(name):
            trace.run(*[f"layer {step} {i}" for i in range(12)])
        trace.run(*after, us=1)
    for iteration in 1, 3:
        found, _ = inspect(trace.save(), f"--iteration={iteration}")
        assert (found["job_iterations"], found["job_duration_ns"]) == (3, 61000)
    assert inspect(trace.save(), f"--annotation={name}")[0]["job_duration_ns"] == 60000


def test_work_between_only_two_annotations_is_left_out_with_a_warning(trace, inspect):
    for step in range(4):
        with trace.range(f"iteration {step}"):
            trace.run("a", "b")
        trace.run(*["checkpoint"] * (step == 1), us=15)
    found, warnings = inspect(trace.save(), "--iteration=2")
    assert found["job_kernels"] == 2 and "15 us of GPU time lies between" in warnings


def test_an_absurd_memset_is_named_even_at_the_end(trace, inspect):
    trace.run("a")
    trace.event("gpu_memset", "Memset", trace.now, 3e6, 7, bytes=4096)
    assert "memsets that move under 100 MB/s: 1" in inspect(trace.save())[1]


@pytest.mark.parametrize("pid, kernels", [("rank{} 5", 1), ("[TP0{}-DP00] 5", 1), ("{}", 2)])
def test_merged_ranks_are_told_apart_or_named(trace, inspect, pid, kernels):
    trace.run("a")
    trace.events = [e | {"pid": pid.format(rank)} for rank in (0, 1) for e in trace.events]
    found, warnings = inspect(trace.save())
    assert found["job_kernels"] == kernels
    assert ("merged from 2 processes" in warnings) == (kernels == 2)


def test_a_prefetch_outside_kernels_stays_in_the_job(inspect, tmp_path):
    path = shutil.copy(DATA / "managed_memory_faults.sqlite", tmp_path / "prefetch.sqlite")
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE CUPTI_ACTIVITY_KIND_MEMCPY SET start=1, end=8 WHERE rowid=1")
    assert inspect(path)[0]["job_duration_ns"] == 100007


def test_a_few_bad_kernels_are_left_out(trace, inspect):
    trace.run(*"abcdefgh")
    trace.events[1]["dur"] = 1.8e19
    trace.events[3]["args"]["grid"] = [-1, 1, 1]
    found, warnings = inspect(trace.save())
    assert found["kernels"] == 6 and "bad rows left out: 2 of 8" in warnings


def imported(sofrito, text):
    (sofrito.folder / "file").write_text(text)
    return sofrito("import", "file", "-o", "-").stdout.splitlines()


def test_onnx_runtimes_runs_are_iterations_and_its_copies_no_kernels(sofrito):
    _, conv, relu, run = json.loads((DATA / "onnxruntime.json").read_text())
    no_grid = {key: "-1" for key in conv["args"]} | {"stream": "14"}
    copy = conv | {"name": "MemcpyDeviceToHost", "ts": 1060, "dur": 2, "args": no_grid}
    events = [e | {"ts": e["ts"] + at} for at in (0, 500) for e in (conv, relu, copy, run)]
    assert imported(sofrito, json.dumps(events))[-4:] == [
        "kind,duration_ns,blocks,threads,registers,shared_bytes,block_ns,bytes,direction,name",
        "kernel,30000,196,256,32,0,,,,conv",
        "kernel,4000,2,128,32,0,,,,relu",
        "copy,2000,,,,,,0,d2h,MemcpyDeviceToHost",
    ]


def test_only_the_streams_of_jaxs_gpus_hold_stages(sofrito):
    document = json.loads((DATA / "jax_trace.json").read_text().replace("shared:0", "shared:8"))
    details = {"memcpy_details": "kind_src:pinned kind_dst:device size:64 dest:0 async:1"}
    copy = {"ph": "X", "tid": 14, "ts": 40, "dur": 3, "name": "MemcpyH2D", "args": details}
    summed = {"ph": "X", "pid": 1, "tid": 99, "ts": 50, "dur": 20.5, "name": "gemm_fusion"}
    document["traceEvents"] += [copy | {"pid": 701}, copy | {"pid": 1}, summed]
    assert imported(sofrito, json.dumps(document))[2:] == [
        "copy,3000,,,,,,64,h2d,MemcpyH2D",
        "kernel,20500,64,128,40,16,,,,gemm_fusion",
        "kernel,1500,4,128,40,16,,,,loop_add_fusion",
    ]


def test_nsight_computes_details_page_has_a_kernel_in_several_rows(sofrito):
    text = (DATA.parent / "ncu_details.csv").read_text()
    assert imported(sofrito, text)[2:] == [
        "kernel,5312,15,128,168,232448,,,,k",
        "kernel,1250000,15,128,32,0,,,,k",
    ]


def test_rocprofv3s_later_columns_are_read(sofrito, inspect):
    text = (DATA / "rocprofv3_kernel_trace.csv").read_text().replace('H",2,', 'H","Agent 3",')
    text = text.replace("Group_Segment_Size", "LDS_Block_Size").replace("64,32,1", "65,32,1")
    assert imported(sofrito, text)[-1] == "kernel,6500,36,64,32,1024,,,,blur(float*)"
    assert inspect(text)[0]["job_gpu"] == 3


def test_an_assumed_grid_is_remembered_through_imports(sofrito):
    kernel = {"ph": "X", "cat": "kernel", "name": "k", "ts": 1, "dur": 1}
    profile = imported(sofrito, json.dumps([kernel]))
    assert "# kernels with an assumed grid: 1" in imported(sofrito, "\n".join(profile))


@pytest.mark.parametrize(
    "times, flags, span_s, warns",
    [
        ([1760000000, 1760000020], [], 20, True),
        ([0, 1, 3], [], 0.003, True),
        ([0.0, 20.0, 60.0], [], 0.06, True),
        ([0, 700.5], [], 0.7005, True),
        ([0, 0.25, 1.5], ["--time-unit=ms"], 0.0015, False),
        ([1760000000000, 1760000020000], [], 20, False),
    ],
)
def test_mooncakes_unit_is_never_doubted_in_silence(inspect, times, flags, span_s, warns):
    found, warnings = inspect(lines(*({"timestamp": t, "input_length": 1} for t in times)), *flags)
    assert (found["span_s"], "time_unit" in warnings) == (span_s, warns)


LOGS = {
    "[10, 10.5, 12]": "--time-unit=s",
    '["2025-01-05 08:00:00", "2025-01-05 08:00:01", "2025-01-05 08:00:02"]': "",
    '{"run": {"t_ms": [0, 1, 2000]}, "t_ms": 7}': "--time-column=run.t_ms",
    '{"done": [{"t_s": 1}, {"t_s": 2}, {"t_s": 3}]}': "--time-column=done.t_s",
    lines({"t_s": [1, 2]}, {"t_s": [3]}): "--time-column=t_s",
    lines(*({"http.t_s": t} for t in (1, 2, 3))): "--time-column=http.t_s",
    lines(*({"input_toks": 4, "arrival_time_ns": t * 10**9} for t in (1, 2, 3))): "",
    "input_toks\toutput_toks\tarrival_time_ns\n1\t1\t0\n1\t1\t5\n1\t1\t2000000000\n": "",
    "prompt,arrival_s\n#tag,1\n# saved, by hand\n# Task,2\n#\nhello,3\n": "",
    'arrival_s,note\n1,a\n#9,set aside\n"# note",\n2,b\n3,c\n': "",
}


@pytest.mark.parametrize("text", LOGS)
def test_a_log_of_three_requests_reads_in_any_shape(inspect, text):
    found, warnings = inspect(text, *LOGS[text].split())
    assert (found["requests"], found["span_s"], warnings) == (3, 2, "")


def test_lists_of_times_and_models_go_together(inspect, refusal):
    log = {"arrival_s": [1, 2, 3], "model": ["a", "b", "a"]}
    assert inspect(lines(log, {"arrival_s": [4, 5], "model": "b"}))[0]["models"] == {"a": 2, "b": 3}
    assert '"model" has 2 values' in refusal(lines(log | {"model": ["a", "b"]}))


def test_a_request_that_is_commented_out_is_counted(inspect):
    found, warnings = inspect('model,arrival_s\na,1\n#a,2\n"#b",3\n')
    assert found["models"] == {"a": 1, "#b": 1} and "as comments: 1" in warnings


CSV_ROWS = ["model,arrival_ms\n", *(f"a,{ms}.250\n" for ms in range(1, 21))]
JSON_ROWS = [lines({"arrival_ms": ms + 0.25}) for ms in range(1, 21)]


@pytest.mark.parametrize(
    "rows, bad",
    [(CSV_ROWS, bad) for bad in ["a,", "a,N/A", 'a,"n,a"', "a,b,1", "a,-4", "a,2025-01-05 08:00"]]
    + [(JSON_ROWS, bad) for bad in ["{}", '{"arrival_ms": 5', '{"arri', "INFO: a, b", "null"]],
)
def test_a_few_bad_rows_are_counted_in_one_warning(inspect, refusal, rows, bad):
    found, warnings = inspect("".join([*rows[:3], bad + "\n", *rows[3:], bad]))
    assert (found["requests"], found["span_s"]) == (20, 0.019)
    assert "bad rows left out: 2 of 22" in warnings and warnings.count("\n") == 1
    assert "rows are bad" in refusal("".join([*rows, (bad + "\n" + rows[-1]) * 9]))


def test_a_doubt_about_the_whole_file_is_no_bad_row(refusal):
    assert "mixes decimal" in refusal("arrival_ms;x\n" + "1.5;\n" * 40 + "1,5;\n")
    assert "ambiguous" in refusal("arrival_s\n" + "3/25/2024 9:30\n" * 40 + "4/1/2024 9:30\n")


def test_a_bad_row_of_units_is_not_left_out(refusal):
    text = "Start,Duration,Grid X\nus,weeks,\n" + "1,1,1\n" * 40
    assert ':2: the row of units under the header: Duration: "weeks"' in refusal(text)


def test_unmatched_covers_requests_with_no_model(sofrito):
    def run(*flags, status=0):
        return sofrito("run", DATA / "blank_model.ini", "--json", *flags, status=status)

    assert "skipped 1 of the trace's 3 requests: they have no model" in run().stderr
    assert "no model" not in run("--set=unmatched=M1").stderr
    assert "1 of the trace's 3 requests have no model" in run("--set=unmatched=", status=2).stderr
    with contextlib.closing(sqlite3.connect(sofrito.folder / "sofrito.db")) as database:
        assert database.execute("SELECT count(*) FROM jobs GROUP BY run").fetchall() == [(2,), (3,)]


@pytest.mark.parametrize(
    "key, warns",
    [
        ("jobs=10", True),
        ("duration=10s", True),
        ("window=..10s", True),
        ("window=10s..", False),
        ("busiest=1s", False),
        ("seed=1", False),
    ],
)
def test_taking_a_quiet_head_gets_a_warning(sofrito, key, warns):
    times = [*range(10), *(10 + i / 10 for i in range(50))]
    (sofrito.folder / "log.csv").write_text("arrival_s\n" + "\n".join(map(str, times)))
    workload = "[workload]\narrivals = log.csv\n[model m]\nkernels = 1\nblock_time = 1us\n"
    (sofrito.folder / "w.ini").write_text(workload)
    assert ("far quieter" in sofrito("run", "w.ini", "--set", key).stderr) == warns
