import argparse

from PIL import Image

from detector.cli import inspect
from tests.data.samples import CAT, write_pair


def run(*words):
    parser = argparse.ArgumentParser()
    inspect.add_arguments(parser)
    inspect.run(parser.parse_args(map(str, words)), {})


def test_it_counts_suggests_anchors_and_draws(tmp_path, capsys):
    write_pair(tmp_path / "set/a", [("[bold]$x^", [8, 8, 14, 14]), ("[bold]$x^", [40, 40, 46, 46]), CAT])
    run(tmp_path / "set", "--output", tmp_path / "out")
    printed = capsys.readouterr().out
    assert ["[bold]$x^", "2", "1", "0"] in [line.split() for line in printed.splitlines()]
    assert "33% of the objects" in printed and "model.anchors.sizes=" in printed
    for name in ("boxes.png", "images.jpg"):
        with Image.open(tmp_path / "out" / name) as picture:
            assert picture.width >= 400


def test_a_set_without_objects(tmp_path, capsys):
    run(write_pair(tmp_path / "set/a", []), "--output", tmp_path / "out")
    assert "no objects" in capsys.readouterr().out
    assert (tmp_path / "out/boxes.png").exists()
