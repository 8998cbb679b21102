"""Each page's `python` and `bash` blocks run as written, in order, in a folder that holds `configs/`."""

import re
import shlex
import shutil
import textwrap
from pathlib import Path

import pytest

from lr_torch.__main__ import dispatch

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(python|bash)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run_and_print_what_they_say(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lr_torch.data.mnist.user_cache_path", lambda *_, **__: tmp_path / "cache")
    names = {}
    for language, code in examples(page):
        if language == "python":
            capsys.readouterr()
            exec(code, names)
            printed = capsys.readouterr().out
            for claim in re.findall(r"^ *print\(.*\)  # (.*)$", code, re.M):
                assert claim.partition(", which")[0] in printed
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *words = shlex.split(line, comments=True)
            assert program == "lr-torch"
            assert dispatch(words) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r'(?:\]\(|src=")(?!http)([^)"]+)', text):
        file, _, anchor = target.partition("#")
        linked = page.parent / file if file else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)$", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .* pytest$", (ROOT / "README.md").read_text(encoding="utf-8"), re.M)
    assert command in (ROOT / ".ci/run").read_text()


def test_the_readmes_loop_is_the_sources():
    (excerpt,) = re.findall(
        r"^```py\n(.*?)^```", (ROOT / "README.md").read_text(encoding="utf-8"), re.M | re.S
    )
    source = (ROOT / "lr_torch/sgd.py").read_text(encoding="utf-8")
    parts = excerpt.strip().split("\n\n")
    assert len(parts) == 2
    for part in parts:
        _, *body = part.splitlines()  # below a comment that names the function
        assert textwrap.indent("\n".join(body), "    ") in source
