import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_wheel_holds_every_module_the_recipes_and_the_template(tmp_path):
    # From a copy, as building leaves files behind, and older ones would get into the wheel.
    for name in ("detector", "configs"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "requirements.txt", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    modules = {path.relative_to(tmp_path).as_posix() for path in tmp_path.glob("detector/**/*") if path.is_file()}
    recipes = {f"detector/recipes/{path.name}" for path in tmp_path.glob("configs/*")}
    assert {"detector/report/page.html.jinja", "detector/recipes/demo.py"} <= modules | recipes

    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True)
    (path,) = tmp_path.glob("dist/*.whl")
    with zipfile.ZipFile(path) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == modules | recipes
        (entry_points,) = (wheel.read(name) for name in wheel.namelist() if name.endswith("entry_points.txt"))
    assert b"detector = detector.cli.main:main" in entry_points
