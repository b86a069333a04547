def test_policies_are_listed_with_their_defaults(sofrito):
    policies = {policy["name"]: policy for policy in sofrito.json("list", "policies")}
    assert {"fifo", "streams", "kbk", "paella", "srpt"} <= set(policies)
    defaults = {option["name"]: option["default"] for option in policies["kbk"]["options"]}
    assert (defaults["grain"], defaults["slots"], defaults["depth"]) == ("kernel", "all", "1")
    table = sofrito("list", "policies").stdout
    assert "threshold=inf" in table and "grain=kernel,slots=all,depth=1,gate=all" in table
    assert table.count("slice size") == 1


def test_shipped_files_are_listed_from_any_folder(sofrito):
    for topic, name in [("devices", "ideal"), ("examples", "heavy"), ("profiles", "resnet18")]:
        summaries = {item["name"]: item["summary"] for item in sofrito.json("list", topic)}
        assert summaries[name]
    assert "say what to list" in sofrito("list", "things", status=2).stderr
    assert sofrito("list", "devices", "absent", "--json", status=2).stdout == ""


def test_a_new_policy_compiles_and_is_named_after_its_file(sofrito):
    sofrito("new", "policy", "by-age.c")
    (policy,) = sofrito.json("list", "policies", "./by-age.c")
    assert policy["name"] == "by-age"
    assert "aging" in [option["name"] for option in policy["options"]]


def test_new_workloads_run_where_they_are_written(sofrito):
    for kind in ["workload", "light"]:
        sofrito("new", kind, f"{kind}.ini")
        assert sofrito.json("run", f"{kind}.ini", "--set", "jobs=20")["jobs"] == 20


def test_new_never_overwrites(sofrito):
    (sofrito.folder / "mine.ini").write_text("kept")
    assert "already exists" in sofrito("new", "workload", "mine.ini", status=2).stderr
    assert (sofrito.folder / "mine.ini").read_text() == "kept"
    assert "list examples" in sofrito("new", "nothing", "other.ini", status=2).stderr


def test_the_reference_workloads_give_the_same_run_as_the_shipped_examples(sofrito, shared):
    for name in ["light", "heavy"]:
        reference = sofrito.json("run", shared / "workloads" / f"{name}.ini", "--set", "jobs=50")
        shipped = sofrito.json("run", name, "--set", "jobs=50")
        assert reference["latency_us"] == shipped["latency_us"]


def test_a_copy_of_an_example_brings_the_code_of_its_models(sofrito):
    (sofrito.folder / "mine").mkdir()
    sofrito("new", "text", "mine/text.ini")
    zoo = sofrito.folder / "mine" / "zoo.py"
    assert "def bert_b1(" in zoo.read_text()
    zoo.write_text("# edited\n")
    sofrito("new", "media", "mine/media.ini")
    assert zoo.read_text() == "# edited\n"
