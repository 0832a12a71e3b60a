import glob
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from imgbatch.cli.main import build
from tests.support import photo, save

COMMANDS = build().commands
WITH_OPTIONS = [name for name in COMMANDS if name != "devices"]


def shown(*words):
    """As on a terminal of 80 columns, of which click leaves two free."""
    result = CliRunner().invoke(build(), words, prog_name="imgbatch", terminal_width=78)
    assert result.exit_code == 0, result.output
    return result.output


def flags_in(text):
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE))


@pytest.mark.parametrize("command", [None, *COMMANDS])
def test_help_fits_one_screen(command):
    lines = shown(*filter(None, [command, "--help"])).splitlines()
    assert len(lines) <= 50
    assert max(map(len, lines)) <= 80


def test_each_command_is_listed_once_with_a_whole_sentence():
    listed = re.findall(r"^  ([a-z-]+)  +(.*)", shown("--help").partition("exit.\n\n")[2], re.M)
    assert sorted(name for name, _ in listed) == sorted(COMMANDS)
    for name, summary in listed:
        assert summary == COMMANDS[name].help.partition("\n")[0]


@pytest.mark.parametrize("command", WITH_OPTIONS)
def test_help_explains_what_its_examples_use_and_help_all_has_the_rest(command):
    short, whole = shown(command, "--help"), shown(command, "--help-all")
    examples = re.findall(r"^  imgbatch (.*)", short, re.MULTILINE)
    used = {word for line in examples for word in shlex.split(line) if word.startswith("--")}
    assert examples
    assert used <= flags_in(short) < flags_in(whole)
    every = {flag for option in COMMANDS[command].params for flag in option.opts if "--" in flag}
    assert flags_in(whole) == every - {"--help-all"}
    assert short.index("Examples:") < short.index("options:")
    assert "--help-all" in short.splitlines()[-1]


@pytest.mark.parametrize("command", WITH_OPTIONS)
def test_the_examples_work(imgbatch, command):
    save(photo(700, 30) if command == "tile" else photo(40, 30), "in/a.png")
    save(photo(40, 30), "a.jpg")
    Path("in/classes.txt").write_text("thing\n")
    Path("in/a.txt").write_text("0 0.5 0.5 0.5 0.5\n")
    for line in re.findall(r"^  imgbatch (.*)", shown(command, "--help"), re.MULTILINE):
        words = [each for word in shlex.split(line) for each in glob.glob(word) or [word]]
        records = imgbatch([*words, "--json", *["--dry-run"] * (command != "check")]).records
        assert records[0]["output_width"] or command == "check"
        assert records[0]["status"] not in ("failed", "filtered")
