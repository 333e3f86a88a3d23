import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from detector.errors import WeightsError
from detector.weights import sources


@pytest.fixture(scope="session")
def torch_python():
    if not (python := os.environ.get("DETECTOR_TORCH_PYTHON")):
        pytest.skip("needs DETECTOR_TORCH_PYTHON: an interpreter with torch, torchvision and safetensors")
    return python


@pytest.fixture(scope="session")
def run_torch(torch_python, tmp_path_factory):
    """Runs reference/write_<job>.py. Gives the folder of its files, and its arrays."""

    def run(job, **arguments):
        folder = tmp_path_factory.mktemp(job)
        script = Path(__file__).with_name("reference")
        subprocess.run([torch_python, script, job, folder, json.dumps(arguments, default=str)], check=True)
        opened.append((folder, np.load(folder / "reference.npz")))
        return opened[-1]

    opened = []
    yield run
    for folder, arrays in opened:  # over a gigabyte, which pytest would keep
        arrays.close()
        shutil.rmtree(folder)


@pytest.fixture(scope="session")
def imagenet_file(torch_python):
    def locate(trunk):
        try:
            return sources.locate(sources.IMAGENET_REPOSITORIES[trunk])
        except WeightsError as error:
            pytest.skip(str(error))

    return locate


@pytest.fixture(scope="session")
def coco_sample(real_data):
    return real_data / "coco-sample"
