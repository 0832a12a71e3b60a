"""The examples in the README and the manual, as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

from PIL import Image, ImageOps

from imgbatch import Pipeline, driver
from imgbatch.layouts import recognising
from tests.support import assert_same, make_photos, noise, run_here

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readmes_examples_run(tmp_path):
    (tmp_path / "samples").symlink_to(ROOT / "samples")
    lines = re.findall(r"^ *imgbatch .*", "".join(blocks("README.md", "sh")), re.MULTILINE)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    here = {"cwd": tmp_path, "check": True, "env": os.environ | {"PATH": path}}
    subprocess.run(["bash", "-ec", "\n".join(lines)], **here)
    subprocess.run([sys.executable, "-c", *blocks("README.md", "python")], **here)
    assert len(list(tmp_path.glob("out/*"))) == len(lines)  # `check` writes none, and Python one
    sides = [min(Image.open(path).size) for path in tmp_path.glob("out/large/[!.]*")]
    assert (len(sides), min(sides)) == (6, 512)


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_photos("photos", 3)
    program = "\n".join(blocks("docs/python.md", "python"))
    subprocess.run([sys.executable, "-c", program], check=True)
    assert len(list(Path("small").glob("*.png"))) == 3


def examples_of_the_architecture():
    defined = {"__name__": __name__}
    exec("\n".join(blocks("docs/architecture.md", "python")), defined)
    return defined


def test_the_example_of_a_new_layout_works(tmp_path, monkeypatch):
    monkeypatch.setattr(recognising, "LAYOUTS", [examples_of_the_architecture()["Tags"]])
    make_photos(tmp_path / "in", 1)[0].with_suffix(".tags").write_text("cat")
    run_here("pad-square", tmp_path / "in", tmp_path / "out", copies=2)
    assert (tmp_path / "out/000_1.tags").read_text() == "cat"


def test_the_examples_of_a_source_and_a_sink_work_with_the_others(tmp_path, monkeypatch, capsys):
    defined, [path] = examples_of_the_architecture(), make_photos(tmp_path / "in", 1)
    monkeypatch.setattr(
        driver, "open_source", lambda *_: defined["Blobs"]({"a": path.read_bytes()})
    )
    run_here("pad-square", target=tmp_path / "out")
    monkeypatch.setattr(driver, "choose_sink", lambda *_: defined["Sizes"])
    run_here("pad-square")
    assert capsys.readouterr().out == f"a.jpg {(tmp_path / 'out/a.jpg').stat().st_size}\n"


def test_the_example_of_a_new_step_works():
    defined = examples_of_the_architecture()
    image = noise(9, 5)
    [result] = Pipeline([defined["Border"](margin=3)]).apply([image])
    assert_same(result, ImageOps.expand(image, 3))
