import csv
import io
import shlex
import shutil
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest

from symfit_rel.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A working folder with the planets, and made-up rows on y = 2x and y = 3x."""
    shutil.copy(Path(__file__).parents[2] / "examples" / "planets.csv", tmp_path)
    rows = "".join(f"{g},{x},{a * x}\n" for g, a in (("p", 2), ("q", 3)) for x in (1, 2, 4))
    (tmp_path / "lines.csv").write_text("g,x,y\n" + rows)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(capsys, monkeypatch):
    def run(command, given=""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(given.encode())))
        with warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)
            status = main(shlex.split(command))
        out, err = capsys.readouterr()
        rows = list(csv.DictReader(io.StringIO(out)))
        return SimpleNamespace(status=status, out=out, err=err, rows=rows)

    return run
