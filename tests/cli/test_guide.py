"""The transcripts in the guide and the README are what the commands print."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support import pixels, tree

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs/guide.md").read_text()
SECTIONS = {
    section.partition("\n")[0]: section
    for section in [*GUIDE.split("\n## "), (ROOT / "README.md").read_text()]
    if "```console" in section
}
TIME = re.compile(r"[\d.]+ s \([\d,]+ images/s\)")
KILOBYTES = re.compile(r"[\d.]+(?= kB)")


def transcripts(section):
    for block in re.findall(r"```console\n(.*?)```", section, re.DOTALL):
        for exchange in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            yield exchange.split("\n", 1)


@pytest.mark.parametrize("title", SECTIONS)
def test_commands_print_what_is_shown(imgbatch, title):
    Path("examples").symlink_to(ROOT / "examples")
    for line, shown in transcripts(SECTIONS[title]):
        program, words = line.split(" ", 1)
        if program == "cat":
            assert Path(words).read_text() == shown
            continue
        assert program == "imgbatch"
        said = imgbatch(words, status=int("failed:" in shown)).stderr
        said = TIME.sub("...", re.sub(r"imgbatch: compiling .*\n", "", said))
        assert KILOBYTES.sub("", said) == KILOBYTES.sub("", shown)
        # Another build of an encoder may give other bytes.
        sizes = (list(map(float, KILOBYTES.findall(text))) for text in (said, shown))
        np.testing.assert_allclose(*sizes, rtol=0.02)


def test_the_slurm_tasks_together_write_every_shard(imgbatch):
    Path("examples").symlink_to(ROOT / "examples")
    [(last, words)] = re.findall(r"#SBATCH --array=0-(\d+)\nimgbatch (.*)", GUIDE)
    for task in range(int(last) + 1):
        imgbatch(words.replace("$SLURM_ARRAY_TASK_ID", str(task)))
    assert list(tree("out/shards")) == list(tree("examples/shards"))


def test_the_script_draws_the_committed_examples(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/make-examples", tmp_path], check=True)
    drawn, committed = tree(tmp_path), tree(ROOT / "examples")
    assert list(drawn) == list(committed)
    for name in drawn:
        if name.endswith((".txt", ".json", ".yaml", ".md")):
            assert drawn[name] == committed[name]
        else:
            assert len(drawn[name]) == pytest.approx(len(committed[name]), rel=0.02)


def test_the_pictures_are_the_commands_previews(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/make-guide-pictures", tmp_path], check=True)
    assert sorted(re.findall(r"\(pictures/(.*)\)", GUIDE)) == list(tree(tmp_path))
    for name in tree(tmp_path):
        gap = pixels(tmp_path / name).astype(int) - pixels(ROOT / "docs/pictures" / name)
        assert np.abs(gap).mean() < 1
