"""ResNet-50 FPN on COCO, for 90,000 steps. Unrun at full length.

python train.py --config=configs/coco_r50_fpn.py
"""

from detector.config import load_config

config = load_config(
    "voc_r50_fpn",
    {
        "data.train": "coco2017:train",
        "data.eval": "coco2017:val",
        "train.steps": 90_000,
        "train.warmup_steps": 1000,
        "train.drops": (60 / 90, 80 / 90),
    },
)
