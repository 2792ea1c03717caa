"""The examples in the README and the manual run.

Every block fenced as ``python`` or ``sh`` is run, in order, in a fresh copy of the repository's
root for each page. The Python blocks of a page share their variables. What is only shown, such as
an installation, the tests, the benchmark or a full study, has another fence: ``text`` or ``py``.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
BLOCK = re.compile(r"^```.*?^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]*)(?:#([^)]+))?\)")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_examples_run(page, tmp_path, monkeypatch):
    for folder in ("histograms", "studies"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    text, variables = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    examples = list(EXAMPLE.finditer(text))
    assert len(examples) == len(re.findall(r"``` *(python|sh)\b", text)), "an indented example"
    for example in examples:
        language, code = example.groups()
        if language == "python":
            above = "\n" * text.count("\n", 0, example.start(2))  # so tracebacks name the line
            exec(compile(above + code, page, "exec"), variables)
        else:
            done = subprocess.run(["sh", "-e", "-c", code], capture_output=True, text=True)
            assert done.returncode == 0, code + done.stderr


@each_page
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in LINK.findall(prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert not broken


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}
