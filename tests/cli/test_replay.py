"""sofrito replay."""

import pytest

HEADER = "scenario,kernel,stream,priority,launch_ns,blocks,threads,regs,smem,block,start_ns,end_ns"

# The GPU's clock is 500 ns ahead, and the second kernel ran 1,000 ns later than it need have.
ROWS = [
    '"a,b",0,7,0,1000,2,128,14,0,0,1500,3500',
    '"a,b",0,7,0,1000,2,128,14,0,1,1500,5500',
    '"a,b",1,7,0,2000,1,128,14,0,0,6500,7500',
    "other,0,7,0,0,1,128,14,0,0,0,100",
]


def write(sofrito, rows, header=HEADER):
    (sofrito.folder / "blocks.csv").write_text("\n".join([header, *rows]) + "\n")
    return "blocks.csv"


def test_predictions_follow_the_launches_in_any_row_order(sofrito):
    path = write(sofrito, [ROWS[2], ROWS[3], ROWS[1], ROWS[0]])
    assert sofrito("replay", path, "--device", "ideal", "--csv").stdout.splitlines() == [
        "scenario,kernel,start_ns,end_ns",
        '"a,b",0,1000,5000',
        '"a,b",1,5000,6000',
        "other,0,0,100",
    ]


def test_launches_cost_the_host_what_they_do_in_a_run(sofrito):
    device = "[device]\nformat = 1\nbased_on = ideal\n[assumed]\nquiet_launch = 7us\n"
    (sofrito.folder / "d.ini").write_text(device)
    lines = sofrito("replay", write(sofrito, ROWS), "--device", "d.ini", "--csv").stdout.split()
    assert lines[1:] == ['"a,b",0,1000,5000', '"a,b",1,8000,9000', "other,0,0,100"]


def test_errors_are_taken_after_aligning_the_clocks(sofrito):
    score = sofrito.json("replay", write(sofrito, ROWS), "--device", "ideal")
    assert score["scenarios"][0]["makespan_error"] == pytest.approx(1000 / 6000)
    assert score["mean_error"] == pytest.approx(1000 / 5000 / 3)
    assert score["median_error"] == 0


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no blocks"),
        (ROWS[:1], "has 2 blocks, but rows for 1"),
        (ROWS[1:], "block 0 has no row"),
        (ROWS + ROWS[3:], "line 6 repeats block 0"),
        ([ROWS[0], ROWS[1].replace(",128,", ",64,")], "lines 2 and 3 differ in threads"),
        (["s,0,0,0,0,1,128,14,0,0,9,8"], "blocks.csv:2: the block ends before it starts"),
        (["s,0,0,0,0,1,2048,14,0,0,0,8"], "needs 2048 threads per block; h200 allows 1024"),
    ],
)
def test_bad_trace_is_refused_with_its_cause(sofrito, rows, message):
    assert message in sofrito("replay", write(sofrito, rows), status=2).stderr


def test_missing_column_is_named(sofrito):
    path = write(sofrito, ROWS, HEADER.replace("smem", "other"))
    assert "no column smem" in sofrito("replay", path, status=2).stderr


@pytest.mark.parametrize(("name", "queues"), [("rules", 8), ("queues8", 8), ("queues32", 32)])
def test_each_recorded_rule_is_within_five_percent(sofrito, shared, name, queues):
    score = sofrito.json("replay", shared / f"h200/blocks/{name}.csv.gz", "--connections", queues)
    assert max(scenario["makespan_error"] for scenario in score["scenarios"]) < 0.05


def test_recorded_mix_is_within_its_targets(sofrito, shared):
    score = sofrito.json("replay", shared / "h200/blocks/mix.csv.gz", "--connections", 8)
    assert score["median_error"] < 0.015
    assert score["mean_error"] < 0.08
    assert score["makespan_error"] < 0.015
