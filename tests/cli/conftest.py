from typing import NamedTuple

import pytest

from detector.cli.main import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `detector WORDS` in this process, in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        capsys.readouterr()
        return Outcome(main([str(word) for word in words]), *capsys.readouterr())

    return run


@pytest.fixture
def refusal(command, tmp_path):
    """The one message of a command that fails and leaves its folder as it was."""

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def run(*words):
        before = contents()
        code, _, err = command(*words)
        (message,) = [line for line in err.splitlines() if line.startswith("error: ")]
        assert code == 1 and "Traceback" not in err
        assert contents() == before
        return message

    return run
