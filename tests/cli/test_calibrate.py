"""What `calibrate` does before it needs a GPU."""

import pytest


@pytest.fixture(autouse=True)
def hidden_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def test_without_a_gpu_it_says_so_and_leaves_no_file(sofrito):
    errors = sofrito("calibrate", "-o", "mine.ini", status=1).stderr
    assert "CUDA" in errors and "--backend" not in errors
    assert not list(sofrito.folder.glob("mine.ini*"))


def test_existing_file_is_kept(sofrito):
    (sofrito.folder / "mine.ini").write_text("precious")
    (sofrito.folder / "link.ini").symlink_to("mine.ini")
    for name in "mine.ini", "link.ini":
        assert "already exists" in sofrito("calibrate", "-o", name, status=2).stderr
    assert (sofrito.folder / "mine.ini").read_text() == "precious"


@pytest.mark.parametrize("path", ["absent/mine.ini", "."])
def test_bad_path_is_refused_before_any_measuring(sofrito, path):
    assert f"cannot write {path}" in sofrito("calibrate", "-o", path, status=2).stderr


def test_output_is_required(sofrito):
    assert "-o mine.ini" in sofrito("calibrate", status=2).stderr


def test_stand_ins_cannot_show_contention(sofrito):
    errors = sofrito("calibrate", "light", "-o", "mine.ini", status=2).stderr
    assert "python3 -m sofrito calibrate" in errors
