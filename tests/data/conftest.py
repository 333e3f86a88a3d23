import logging

import pytest


@pytest.fixture
def log(caplog, monkeypatch):
    """What the readers tell the user, whatever handlers the command line has attached."""
    monkeypatch.setattr(logging.getLogger("detector"), "propagate", True)
    caplog.set_level(logging.INFO, "detector")
    return caplog
