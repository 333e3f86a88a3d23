import subprocess
import sys
from pathlib import Path

import pytest

from detector.cli.main import COMMANDS

ROOT = Path(__file__).parents[2]
HEAVY = {"jax", "tensorflow", "torch", "matplotlib"}


def run_python(code):
    """What the code prints, and the heavy libraries that it loads. Only a new process can tell."""
    script = f"{code}\nimport sys\nprint(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True)
    printed, _, modules = done.stdout.rstrip().rpartition("\n")
    return printed, HEAVY & set(modules.split())


def test_help_lists_the_options_and_keys_without_jax():
    printed, loaded = run_python(
        "import contextlib\n"
        "from detector.cli.main import COMMANDS, main\n"
        "for words in [[], *([name] for name in COMMANDS), ['train', '--config=demo']]:\n"
        "    with contextlib.suppress(SystemExit):\n"
        "        main([*words, '--help'])"
    )
    assert not loaded
    assert all(f"usage: detector {name}" in printed for name in COMMANDS)
    assert "--config.model.backbone=vgg16" in printed and "--config.model.backbone=tiny" in printed
    assert "Passes over the training set." in printed


def test_the_whole_interface_loads_no_other_framework():
    _, loaded = run_python("import detector\nfor name in detector.__all__: getattr(detector, name)")
    assert loaded == {"jax"}


def test_the_script_passes_on_the_exit_status():
    done = subprocess.run([sys.executable, ROOT / "eval.py"], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("error: Name a run") and done.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("train --config=demo --config.train.epocs=1", "Did you mean train.epochs?"),
        ("train --config=demo --config.train.epochs", "needs a value"),
        ("train --config=demo --config.train.epochs=0", "train.epochs: "),
        ("train --config=demo --config.model.anchors.sizes=[1,", "cannot read"),
        ("train --config=dmo", "The bundled recipes are"),
        ("inspect absent", "absent: there is no such file"),
    ],
)
def test_a_bad_command_gets_one_message(words, expected, refusal):
    assert expected in refusal(*words.split())
