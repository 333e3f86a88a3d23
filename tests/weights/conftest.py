import pytest

from tests.weights.checkpoints import save_pth


@pytest.fixture
def pth(tmp_path):
    """Saves a state dict. The file is deleted afterwards, since pytest would keep its tens of megabytes."""
    path = tmp_path / "model.pth"
    yield lambda saved, **options: save_pth(path, saved, **options)
    path.unlink(missing_ok=True)
