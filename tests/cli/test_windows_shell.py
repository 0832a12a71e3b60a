"""The words that cmd.exe hands over. What is made of them can be tested on any system."""

import os
from pathlib import Path

import pytest

from imgbatch.cli.main import build
from imgbatch.cli.windows_shell import expanded


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("flip *.jpg -o out", "flip|a.jpg|b.jpg|-o|out"),
        ("flip -q ?.png --exclude *.jpg -o *.png", "flip|-q|c.png|--exclude|*.jpg|-o|*.png"),
        ("flip --yolo * * *.png", "flip|--yolo|*|*|c.png"),
        ("check [2020]/*.jpg", f"check|[2020]{os.sep}d.jpg"),
        ("check **/d.jpg", f"check|[2020]{os.sep}d.jpg"),
        ("check *.gif https://host/*.jpg?a", "check|*.gif|https://host/*.jpg?a"),
        (
            "run --step 'pad --multiple 8' --exclude '*.jpg'",
            "run|--step|pad --multiple 8|--exclude|*.jpg",
        ),
        ("flip '90s kids'", "flip|'90s|kids'"),
        ("flip ~/in ~out", f"flip|{os.path.expanduser('~/in')}|~out"),
        ("--help", "--help"),
    ],
)
def test_only_paths_are_expanded(tmp_path, monkeypatch, typed, meant):
    monkeypatch.chdir(tmp_path)
    Path("[2020]").mkdir()
    for name in ("b.jpg", "a.jpg", ".hidden.jpg", "c.png", "[2020]/d.jpg", "'90s"):
        Path(name).touch()
    assert expanded(typed.split(), build()) == meant.split("|")
