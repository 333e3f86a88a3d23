from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"
PICTURES = {"1_inside_the_detector": 6, "2_ablation": 1, "3_your_own_part": 2}


def read(name):
    return nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.ipynb")))
def test_it_is_stored_without_outputs_and_begins_with_its_recipe(name):
    code = [cell for cell in read(name).cells if cell.cell_type == "code"]
    assert name in PICTURES and code[0].source.startswith('RECIPE = "demo"')
    assert not any(cell.outputs or cell.execution_count for cell in code)


@pytest.mark.parametrize(("name", "pictures"), PICTURES.items())
def test_it_runs_from_top_to_bottom(name, pictures, tmp_path):
    (here := tmp_path / "notebooks").mkdir()
    notebook = NotebookClient(read(name), timeout=None, resources={"metadata": {"path": here}}).execute()
    nbformat.write(notebook, here / f"{name}.ipynb")  # to look at, after a failure
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert "UserWarning" not in str(outputs)
    shown = [output.get("data", {}) for output in outputs]
    assert sum("image/png" in data or "<img" in data.get("text/html", "") for data in shown) == pictures
