"""tests/docs/follow.py notices a page that is untrue."""

import os
from argparse import Namespace

import pytest
from docs import follow


def check(folder, text, update=False):
    page = folder / "page.md"
    page.write_text(text)
    true, said = follow.follow(page, folder, os.environ, Namespace(full=False, update=update))
    return true, "\n".join(said)


@pytest.mark.parametrize(
    "block",
    [
        "```sh\nfalse\ntrue\n```",
        "```sh\nfor i in 1 2; do\n    test $i = 2\ndone\n```",
        "```sh\nfalse | cat\n```",
        "```sh\nfalse &\n```",
        "```\nfalse\nsofrito --version\n```",
        "```console\n$ seq 2\n1\n```",
        "```console\n$ seq 3\n...\n2\n4\n```",
    ],
)
def test_a_failed_command_or_another_output_fails_the_page(tmp_path, block):
    true, said = check(tmp_path, f"Text\n{block}\n")
    assert not true and "FAILED" in said


def test_files_are_saved_and_a_command_that_is_not_run_has_a_reason(tmp_path):
    true, said = check(
        tmp_path,
        "```ini a.ini\nit's\n```\n```console\n$ cat \\\n  a.ini\nit's\n```\n"
        '```sh needs="a log"\nfalse\n```\n```sh\nfalse --backend gpu\n```\n',
    )
    assert true
    assert ":10: not run, since it needs a log" in said
    assert ":13: not run, since it needs a GPU" in said


def test_an_update_keeps_what_was_left_out(tmp_path):
    check(tmp_path, "```console\n$ seq 5\n...\n2\nx\n...\n5\n```\n", update=True)
    assert (tmp_path / "page.md").read_text() == "```console\n$ seq 5\n...\n2\n3\n...\n5\n```\n"
