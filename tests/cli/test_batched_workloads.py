"""A model's batch keys, wildcard overrides, model keys in a SPEC, and partitions."""

import pytest
from running import column, query, write

# Each job fills the GPU once, so on `ideal` a batch of n takes n * 100 us.
SYNTHETIC = """
[workload]
rate = inf
jobs = 11

[model a]
blocks = 1056
block_time = 100us
"""

HEADER = "kind,duration_ns,blocks,threads,registers,shared_bytes\n"
IDEAL = ("--device", "ideal", "--policy", "streams:*.replicas=1")


def batches(sofrito, workload, *keys):
    """The size and the duration in microseconds of each batch of a new run."""
    run = sofrito.json("run", workload, *IDEAL, *(f"--set={key}" for key in keys))["run"]
    ends = query(
        sofrito,
        f"""SELECT count(*), (finish_ns - start_ns) / 1000 FROM jobs WHERE run = {run}
            GROUP BY finish_ns ORDER BY finish_ns""",
    )
    return [tuple(row) for row in ends]


def with_files(sofrito, keys, durations_us):
    for size, duration_us in durations_us.items():
        write(sofrito, f"{size}.csv", f"{HEADER}kernel,{duration_us * 1000},1,32,32,0\n")
    return write(sofrito, "w.ini", f"[workload]\nrate = inf\njobs = 11\n[model a]\n{keys}")


def options(sofrito, *arguments):
    run = sofrito.json("run", *arguments, "--set", "jobs=5")["run"]
    return dict(query(sofrito, f"SELECT key, value FROM options WHERE run = {run}"))


def test_a_synthetic_batch_has_the_blocks_of_all_its_jobs(sofrito):
    workload = write(sofrito, "w.ini", SYNTHETIC)
    assert batches(sofrito, workload, "a.max_batch=8") == [(8, 800), (3, 300)]
    assert batches(sofrito, workload, "a.max_batch=5") == [(5, 500), (5, 500), (1, 100)]
    padded = batches(sofrito, workload, "a.max_batch=8", "a.batch_sizes=2,8,64")
    assert padded == [(8, 800), (2, 200), (1, 200)]


def test_each_size_takes_its_own_file_and_a_lone_job_takes_size_one(sofrito):
    keys = "max_batch = 8\nprofile.1 = 1.csv\nprofile.4 = 4.csv\nprofile.8 = 8.csv"
    workload = with_files(sofrito, keys, {1: 100, 4: 150, 8: 210})
    assert batches(sofrito, workload) == [(8, 210)] + [(1, 100)] * 3
    assert batches(sofrito, workload, "a.max_batch=4") == [(4, 150)] * 2 + [(1, 100)] * 3
    assert batches(sofrito, workload, "a.max_batch=1") == [(1, 100)] * 11


def test_a_recording_gives_every_size(sofrito):
    keys = "max_batch = 8\nbatch_delay = 1s\nprofile = 1.csv\nprofile.3 = 3.csv\nprofile.8 = 8.csv"
    workload = with_files(sofrito, keys, {1: 100, 3: 150, 8: 210})
    sofrito("record", workload, "--backend", "sim", "--device", "ideal", "--db", "a.db")
    assert column(sofrito, "SELECT count(*) FROM jobs", "a.db") == [3 * (1 + 3 + 8)]
    recorded = with_files(sofrito, "profile = a.db", {})
    assert batches(sofrito, recorded, "a.max_batch=8") == [(8, 210), (3, 150)]
    assert batches(sofrito, recorded, "jobs=2") == [(1, 100)] * 2


def test_a_max_batch_beyond_the_profiles_is_warned_of(sofrito):
    result = sofrito("run", "light", "--set", "resnet18.max_batch=64", "--set", "jobs=5")
    assert 'the batches of "resnet18" hold at most 32 jobs' in result.stderr


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("profile = 1.csv\nmax_batch = 8", 'w.ini:6: model "a" has no profile for a batch of 2'),
        ("block_time = 1us\nsteps = 3\nmax_batch = 2", 'w.ini:7: model "a" has `steps`'),
        ("profile = resnet18\nmax_batch = 8\nbatch_sizes = 1, 5", "add `profile.5 = FILE`"),
        ("block_time = 1us\nmax_batch = 8\nbatch_sizes = 1, two", '"two" is not a whole number'),
        ("block_time = 1us\nmax_batch = 8\nbatch_sizes = 16", "no size from 2 to max_batch"),
        ("max_batch = 64\nprofile.64 = resnet18", "ships with no profile for a batch of 64"),
        ("profile = 1.csv\nmax_batch = 8\nprofile.08 = 1.csv", "profile.08 names no batch size"),
        ("profile = 1.csv\nprofile.100000 = 1.csv", "write one from 1 to 65536"),
        ("profile.8 = 1.csv", "raise its `max_batch`"),
        ("block_time = 1us\nmax_batch = 0", "w.ini:6: max_batch"),
        ("block_time = 1us\npartition = left", "there is no [partition left]"),
        ("block_time = 1us\n[partition p]", 'partition "p" needs a size'),
        ("block_time = 1us\n[partition p]\nsms = 130", "need 136 SMs, and h200 has 132"),
        ("block_time = 1us\n[partition p]\nsms=rest\n[partition q]\nsms=rest", "takes the rest"),
    ],
)
def test_a_mistake_is_refused_with_its_way_out(sofrito, keys, message):
    assert message in sofrito("run", with_files(sofrito, keys, {1: 1}), status=2).stderr


def test_a_wildcard_reaches_every_model_and_a_spec_has_the_last_word(sofrito):
    keys = ("--set", "*.priority=1", "--set", "long.priority=2", "--set", "*.max_batch=4")
    given = options(sofrito, "short-long", *keys, "--policy", "fifo:*.batch_sizes=1,4,slots=3")
    assert [given[f"{model}.priority"] for model in ("short", "long")] == ["1", "2"]
    assert (given["short.batch_sizes"], given["policy.slots"]) == ("1,4", "3")
    given = options(sofrito, "short-long", *keys, "--policy", "fifo:long.priority=7")
    assert given["long.priority"] == "7"


def test_batches_lower_the_default_of_replicas(sofrito):
    given = options(sofrito, "light", "--set", "resnet18.max_batch=2")
    assert (given["resnet18.replicas"], given["resnet34.replicas"]) == ("2", "8")


def test_a_spec_changes_its_own_runs_and_not_their_jobs(sofrito):
    policies = ("--policy", "streams", "--policy", "streams:*.max_batch=8")
    sofrito("sweep", "short-long", *policies, "--set", "jobs=60", "--set", "rate=1e5")
    jobs = "SELECT model, arrival_ns FROM jobs WHERE run = {} ORDER BY job"
    assert query(sofrito, jobs.format(1)) == query(sofrito, jobs.format(2))
    plain, batched = sofrito.json("report", "--baseline", "streams")
    assert batched["baseline_run"] == plain["run"]
    assert plain["models"]["short"]["mean_batch"] == 1 < batched["models"]["short"]["mean_batch"]


def test_new_keys_change_the_pairing_only_when_they_change_the_run(sofrito):
    workload = write(sofrito, "w.ini", SYNTHETIC)
    idle = ["a.max_batch=1", "a.batch_delay=1ms", "a.partition=none"]
    for keys in ([], idle, ["a.max_batch=2"], ["a.max_batch=2", "a.batch_delay=1ms"]):
        sofrito("run", workload, *(f"--set={key}" for key in keys))
    plain, same, batched, delayed = column(sofrito, "SELECT pairing FROM runs ORDER BY id")
    assert plain == same
    assert len({plain, batched, delayed}) == 3


def test_partitions_are_rounded_up_and_the_rest_takes_what_is_left(sofrito):
    sections = "partition = others\n[partition others]\nsms = rest\n[partition a]\nsms = 12\n"
    workload = write(sofrito, "w.ini", SYNTHETIC + sections)
    assert 'partition "a" gets 16 SMs, not 12' in sofrito("run", workload).stderr
    for keys, sizes in (
        ([], ("16", "116")),
        (["a.sms=32"], ("32", "100")),
        (["a.sms=32", "others.sms=100"], ("32", "100")),
    ):
        given = options(sofrito, workload, *(f"--set={key}" for key in keys))
        assert (given["a.sms"], given["others.sms"]) == sizes
