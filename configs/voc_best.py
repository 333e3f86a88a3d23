"""custom.py scaled up to ResNet-50 on VOC 07+12, for a GPU. It aims at 83 mAP, and is unrun.

python train.py --config=configs/voc_best.py
"""

import detector

config = detector.load_config(
    "custom",
    {
        "data.train": ("voc2007:trainval", "voc2012:trainval"),
        "data.eval": "voc2007:test",
        "data.min_size": 640,
        "data.max_size": 1066,
        "data.scales": (0.7, 1.0, 1.2),
        "data.crop": 0.6,
        "data.color_jitter": 0.2,
        "model.backbone": "resnet50",
        "model.weights": "timm/resnet50.a1_in1k",
        "model.pyramid.channels": 256,
        "model.rpn.samples": 256,
        "model.rpn.train_candidates": 2000,
        "model.rpn.train_proposals": 1000,
        "model.head.samples": 256,
        "model.head.positive_fraction": 0.25,
        "model.head.output_size": 7,
        "model.head.widths": (1024, 1024),
        "train.epochs": 18,
        "train.batch_size": 16,
        "train.base_batch_size": 16,
        "train.trunk_rate": 0.2,
        "train.warmup_steps": 500,
        "train.ema": 0.9995,
        "train.eval_every": 3,
    },
)
