"""The manual's examples run, and its links and its list of names hold."""

import re
import shlex
from pathlib import Path

import pytest
from PIL import Image

import fastlr
from tests.command import noisy, run, scene
from tests.dicom import write_dicom
from tests.process import run_script

ROOT = Path(__file__).parents[1]
PAGES = {
    page: page.read_text("utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.stem)
def test_a_pages_python_examples_run_in_order(page, tmp_path):
    script = "\n".join([*blocks(page, "python"), "print('done')"])
    assert run_script(tmp_path, script).endswith("done")


@pytest.mark.parametrize("block", blocks(ROOT / "docs" / "command.md", "sh"))
def test_the_commands_examples_run(block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clean = scene(128, 96)
    for name in ("clean.png", "clean/a.png", "averaged/a.png"):
        write(name, clean.astype("u1"))
    for name in ("photo.jpg", "scans/old/a.png", "cells.tif", "new.tif", "raw/a.tif"):
        write(name, noisy(clean))
    Path("series").mkdir()
    write_dicom("series/slice_050.dcm", noisy(clean))
    for line in block.splitlines():
        command, _, redirected = line.partition(" > ")
        _, *arguments = shlex.split(command, comments=True)
        if arguments[0] == "train":
            arguments += ["--steps", "2", "--overwrite"]
        output = run(*arguments).stdout
        assert output
        if redirected:
            Path(redirected).write_text(output, encoding="utf-8")


def write(name, pixels):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", PAGES[page], re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    for page, text in PAGES.items():
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / name).resolve() if name else page
            assert target.exists(), (page.name, name)
            assert not anchor or anchor in anchors(target), (page.name, anchor)


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    assert [page.name for page in others if f"(docs/{page.name})" not in PAGES[readme]] == []


def test_the_api_page_names_everything_public():
    names = [*fastlr.__all__, *fastlr.kernels.__all__]
    text = PAGES[ROOT / "docs" / "api.md"]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", text)] == []
