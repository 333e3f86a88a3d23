"""A config file whose run takes moments, yet finds some of the shapes."""

from tests.models.small import small_config

config = small_config(
    {
        "data.train": "shapes:train:64",
        "data.eval": "shapes:val:8",
        "data.min_size": 64,
        "data.max_size": 64,
        "data.workers": 1,
        "model.anchors.ratios": (1,),
        "model.anchors.border": "keep",
        "model.rpn.samples": 16,
        "model.rpn.train_proposals": 16,
        "model.rpn.test_proposals": 16,
        "model.head.samples": 16,
        "model.head.max_detections": 12,
        "train.steps": 48,
        "train.optimizer": "adamw",
        "train.learning_rate": 5e-3,
    }
)
