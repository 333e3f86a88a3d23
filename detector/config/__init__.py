"""The typed config: its schema, and loading with overrides. Free of JAX, so that `--help` is quick."""

from detector.config.loading import load_config, override
from detector.config.model import AnchorConfig, CascadeStage, HeadConfig, ModelConfig, PyramidConfig, RpnConfig
from detector.config.schema import Config, DataConfig, RuntimeConfig, TrainConfig

__all__ = [
    "AnchorConfig",
    "CascadeStage",
    "Config",
    "DataConfig",
    "HeadConfig",
    "ModelConfig",
    "PyramidConfig",
    "RpnConfig",
    "RuntimeConfig",
    "TrainConfig",
    "load_config",
    "override",
]
