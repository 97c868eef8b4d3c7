#!/usr/bin/env python3
"""Prints the licence of every crate that is linked into qpcliff. Run it in the checkout."""

import json
import re
import subprocess
from pathlib import Path

NOTICE = re.compile(r"licen[cs]e|copying|notice|copyright", re.IGNORECASE)


def cargo(*arguments: str) -> str:
    return subprocess.run(["cargo", *arguments, "--locked"], check=True, stdout=subprocess.PIPE, text=True).stdout


def main() -> None:
    tree = cargo("tree", "--edges", "normal,no-proc-macro", "--prefix", "none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    crates_by_text: dict[str, list[str]] = {}
    for crate in json.loads(cargo("metadata", "--format-version", "1"))["packages"]:
        if (crate["name"], f"v{crate['version']}") in linked and crate["source"]:
            folder = Path(crate["manifest_path"]).parent
            files = sorted(path for path in folder.rglob("*") if path.is_file() and NOTICE.search(path.name) and path.suffix != ".rs")
            texts = [path.read_text(errors="replace").strip() for path in files]
            for text in texts or [f"Licensed as {crate['license']}; see {crate['repository']}"]:
                crates_by_text.setdefault(text, []).append(f"{crate['name']} {crate['version']} ({crate['license']})")
    for text, crates in crates_by_text.items():
        print("=" * 80, *dict.fromkeys(crates), "", text, "", sep="\n")


if __name__ == "__main__":
    main()
