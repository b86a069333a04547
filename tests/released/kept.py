"""The files that the release made."""

import shutil
from pathlib import Path

DATA = Path(__file__).parent / "data"


def copy_kept_files(sofrito):
    for name in ("workload.ini", "runs.db"):
        shutil.copy(DATA / name, sofrito.folder)
