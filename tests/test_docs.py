"""Every code block of the manual runs, and every link leads somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture
def in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def run(arguments):
    command = [sys.executable, "-X", "utf8", "-m", "symfit_rel", *shlex.split(arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout


def commands(page):
    return re.findall(r"^(?:    |.*\.venv/bin/)symfit-rel (.*)", page.read_text("utf-8"), re.M)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_blocks_run_without_a_warning(page, in_a_copy):
    namespace = {}
    exec("\n".join(blocks(page, "python")), namespace)
    assert "sr" in namespace


def test_the_command_lines_pages_commands_run(in_a_copy):
    outputs = [run(arguments) for arguments in commands(ROOT / "docs/command-line.md")]
    assert len(outputs) == 3
    assert all(outputs)


def test_the_readme_shows_the_real_output(in_a_copy):
    (arguments,) = commands(PAGES[0])
    assert run(arguments) == blocks(PAGES[0], "text")[0]


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]+)(?:#([^)]+))?\)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
        if anchor:
            text = (page.parent / target).read_text("utf-8").lower()
            assert anchor in [title.replace(" ", "-") for title in re.findall("#+ (.*)", text)]


def test_the_wheel_holds_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = [path.parent.relative_to(ROOT).parts for path in ROOT.glob("symfit_rel/**/__init__.py")]
    assert set(listed) == {".".join(parts) for parts in found} | {"symfit_rel_grammar"}
