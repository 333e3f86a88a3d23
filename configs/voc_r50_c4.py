"""ResNet-50 up to stride 16, with its last stage as the head, on VOC 07+12. Unrun at full length.

python train.py --config=configs/voc_r50_c4.py
"""

from detector.config import load_config

config = load_config(
    "voc_r50_fpn",
    {
        "model.pyramid.enabled": False,
        "model.rpn.train_candidates": 12000,
        "model.rpn.test_candidates": 6000,
        "model.fixed_caps": (),
        "model.head.body": "trunk",
        "model.head.output_size": 14,
    },
)
