"""Writes checkpoints, and what torchvision computes with them. It runs in torch's environment, which has no JAX.

python tests/parity/reference JOB FOLDER ARGUMENTS_AS_JSON
"""

import json
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import torch

job, folder, arguments = sys.argv[1], Path(sys.argv[2]), json.loads(sys.argv[3])
torch.manual_seed(0)
tensors = import_module(f"write_{job}").write(folder, **arguments)
np.savez(folder / "reference.npz", **{name: tensor.detach().numpy() for name, tensor in tensors.items()})
