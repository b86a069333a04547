#!/usr/bin/env python3
"""Follows the README and every page in docs/ with an installed copy, as a reader would.

A page's commands run in order, in one shell, in an empty folder. Its fences say what to do:

  ```sh                        commands, which must succeed, or exit with 3 for a missed objective
  ```console                   commands after "$ ", each with its output, which must be the same;
                               a line of "..." leaves some out
  ```ini mix.ini               a file, in any language, which is saved under that name
  ```sh needs="your own log"   not run, for that reason
  ```sh quick="--set jobs=9"   too slow, so each sweep or search gets these flags, and its output
                               is not compared, unless --full is given

The commands in NOT_RUN need no mark. Every command that is not run is listed with its reason.
"""

import argparse
import difflib
import os
import re
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NOT_RUN = {
    "needs a GPU": r"--backend[ =]gpu|sofrito (calibrate|record)|^(nvcc|nsys) ",
    "needs Slurm": r"--slurm",
    "is a benchmark of the machine that runs it": r"\bbench/",
    "builds or installs, as the rest of scripts/test does": (
        r"^(scripts/(test|install-deps|build-wheel)|cmake|cpack|pip|python3 -m venv)\b"
    ),
}
SLOW = re.compile(r"sofrito (sweep|capacity|plan|fit-costs)\b")
FENCE = re.compile(r"^```(.*)\n((?:.*\n)*?)```$", re.MULTILINE)
PREAMBLE = """set -o pipefail
trap '[[ $? == 3 ]] || exit 1' ERR
trap 'jobs -pr | xargs -r kill; wait' EXIT
"""
# The servers of two pages may have the same name or port.
one_server = threading.Lock()


@dataclass
class Step:
    line: int
    command: str
    reason: str | None = None  # why it is not run
    quoted: slice | None = None  # where the page has its output


def is_whole(command):
    if command.endswith("\\\n"):
        return False
    parsed = subprocess.run(["bash", "-n"], input=command, capture_output=True, text=True)
    return not parsed.stderr


def commands_in(fence, prompted):
    """Each command of a block, with its place in the page, and that of its output."""
    found, place, command = [], fence.start(2), ""
    for line in fence[2].splitlines(keepends=True):
        place += len(line)
        if prompted and not command and not line.startswith("$ "):
            found[-1][2] = slice(found[-1][2].start, place)
            continue
        command += line if command else line.removeprefix("$ ")
        if is_whole(command):
            found.append([place - len(command), command.strip(), slice(place, place)])
            command = ""
    return found + [[place - len(command), command, None]] * bool(command)


def steps_of(text, full):
    for fence in FENCE.finditer(text):
        language, *words = shlex.split(fence[1]) or [""]
        marks = dict(word.split("=", 1) for word in words if "=" in word)
        for name in (word for word in words if "=" not in word):
            saving = f"printf %s {shlex.quote(fence[2])} >{shlex.quote(name)}"
            yield Step(text.count("\n", 0, fence.start()) + 1, saving)
        prompted = fence[2].startswith("$ ")
        unmarked = not language and re.search(r"^(\S*/|python3 -m )?sofrito ", fence[2], re.M)
        if not (prompted or unmarked or language in ("sh", "bash", "shell")):
            continue
        for place, command, output in commands_in(fence, prompted):
            step = Step(text.count("\n", 0, place) + 1, command, None, output if prompted else None)
            bare = re.sub(r"(^|\s)#.*", "", command)
            reasons = [reason for reason, pattern in NOT_RUN.items() if re.search(pattern, bare)]
            if "needs" in marks or reasons:
                step.reason = f"needs {marks['needs']}" if "needs" in marks else reasons[0]
            elif "quick" in marks and not full and SLOW.search(bare):
                step.command, step.quoted = f"{bare} {marks['quick']}", None
            yield step


def starts_server(step):
    return re.search(r"&\s*(#.*)?$", step.command)


def script_of(step, logs):
    out, err = (shlex.quote(f"{logs}/{step.line}.{stream}") for stream in ("out", "err"))
    script = f"{{ {step.command}\n}} >{out} 2>{err}\n"
    if starts_server(step):
        script += f"until grep -q Serving {err}; do kill -0 $!; sleep 0.05; done\n"
    return script + "wait\n" * step.command.startswith("kill ")


def as_quoted(printed, quoted):
    """What the page should show of the output. A part after "..." is found by its first word."""
    lines, parts, shown = printed.splitlines(keepends=True), quoted.split("...\n"), []
    for i, part in enumerate(parts):
        while i > 0 and lines and lines[0].split()[:1] != part.split()[:1]:
            del lines[0]
        count = part.count("\n") if i + 1 < len(parts) or not part else len(lines)
        shown.append("".join(lines[:count]))
        del lines[:count]
    return "...\n".join(shown) if quoted else printed


def follow(page, scratch, environment, options):
    """Gives whether the page is true, and the lines that say so."""
    text, name, started = page.read_text(), os.path.relpath(page), time.monotonic()
    steps = list(steps_of(text, options.full))
    said = [f"{name}:{s.line}: not run, since it {s.reason}" for s in steps if s.reason]
    steps = [step for step in steps if not step.reason]
    logs, folder = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(2))
    (folder / "build").symlink_to(scratch / "prefix" / "bin")
    (folder / "scripts").mkdir()
    (folder / "scripts" / "quickstart").write_text(f'exec "{ROOT}/scripts/quickstart"')
    (folder / "scripts" / "quickstart").chmod(0o755)
    script = PREAMBLE + "".join(script_of(step, logs) for step in steps) + "exit 0"
    with one_server if any(map(starts_server, steps)) else nullcontext():
        shell = ["timeout", "20m", "bash", "-c", script]
        done = subprocess.run(shell, cwd=folder, env=environment, stdin=subprocess.DEVNULL)
    if done.returncode:
        last = [step for step in steps if (logs / f"{step.line}.err").exists()][-1]
        errors = (logs / f"{last.line}.err").read_text()
        return False, [*said, f"{name}:{last.line}: FAILED: {last.command}\n{errors}"]

    true = True
    for step in reversed([step for step in steps if step.quoted]):
        quoted = text[step.quoted]
        printed = as_quoted((logs / f"{step.line}.out").read_text(), quoted)
        if printed != quoted and options.update:
            text = text[: step.quoted.start] + printed + text[step.quoted.stop :]
            page.write_text(text)
        elif printed != quoted:
            true = False
            said.append(f"{name}:{step.line}: FAILED: its output has changed; see --update")
            said += difflib.unified_diff(quoted.split("\n"), printed.split("\n"), lineterm="")
    return true, [*said, f"{name}: {len(steps)} steps in {time.monotonic() - started:.0f} s"]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("build", type=Path, help="the build folder to install from")
    parser.add_argument("pages", type=Path, nargs="*", help="all of them by default")
    parser.add_argument("--full", action="store_true", help="shorten no command")
    parser.add_argument("--update", action="store_true", help="rewrite outputs that have changed")
    options = parser.parse_args()
    pages = options.pages or [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    build, all_true = options.build.resolve(), True
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor(2) as pool:
        scratch = Path(temporary)
        install = ["cmake", "--install", build, "--prefix", scratch / "prefix"]
        subprocess.run(install, stdout=subprocess.DEVNULL, check=True)
        environment = os.environ | {
            "PATH": f"{scratch}/prefix/bin:{os.environ['PATH']}",
            "PYTHONPATH": str(build / "python"),
            "SOFRITO_BUILD": str(build),
            "XDG_CACHE_HOME": str(scratch / "cache"),
        }
        for true, said in pool.map(lambda p: follow(p, scratch, environment, options), pages):
            print(*said, sep="\n", flush=True)
            all_true &= true
    return 0 if all_true else 1


if __name__ == "__main__":
    sys.exit(main())
