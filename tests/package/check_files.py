#!/usr/bin/env python3
"""check_files.py PREFIX: an installed copy has no dead link and no stray file."""

import re
import sys
from pathlib import Path

PLACES = [
    r"bin/sofrito",
    r"(share/sofrito/)?include/sofrito/\w+\.h",
    r"lib/(libsofrito(-client)?\.so[.\d]*|pkgconfig/[\w-]+\.pc|cmake/sofrito/[\w-]+\.cmake)",
    r"share/sofrito/[\w/.-]+\.(c|css|csv|gz|ini|js|py)",
    r"share/doc/sofrito/(copyright|[\w/.-]+\.(c|csv|cu|ini|md|png|py|svg))",
    r"share/(bash-completion/completions/sofrito|man/man1/sofrito\.1)",
]


def prose_of(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    if not anchor or not target.exists():
        return target.exists()
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(target))
    return anchor in (re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings)


prefix = Path(sys.argv[1])
faults = []
for path in sorted(prefix.rglob("*")):
    name = str(path.relative_to(prefix))
    if not path.exists():
        faults.append(f"{name} is a dead link")
    elif path.is_dir():
        faults += [] if any(path.iterdir()) else [f"{name} is empty"]
    elif not any(re.fullmatch(place, name) for place in PLACES):
        faults.append(f"{name} is a stray")
    elif path.suffix == ".md":
        links = re.findall(r"\]\(([^):]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(path)))
        faults += [f"{name} links to {to}" for to in links if not leads_somewhere(path, to)]
sys.exit("\n".join(faults) or None)
