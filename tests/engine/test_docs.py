"""Every example in the docs, and every vignette, runs; and every link leads somewhere."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
VIGNETTES = sorted(ROOT.glob("vignettes/*.py"))
pytestmark = pytest.mark.filterwarnings("ignore:.*non-interactive:UserWarning")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_page(page):
    text, scope = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(compile(block, page.name, "exec"), scope)
    links = re.findall(r"\]\((?!http)([^)#\s]+)", re.sub(r"```.*?```|`.*?`", "", text, flags=re.S))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("vignette", VIGNETTES, ids=lambda path: path.name)
def test_vignette(vignette, capsys):
    runpy.run_path(str(vignette), run_name="__main__")
    assert vignette.read_text("utf-8").startswith("# %%"), "it must open as a notebook"
    assert capsys.readouterr().out or plt.get_fignums()
