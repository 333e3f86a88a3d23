"""ResNet-50 FPN on VOC 07+12. Unrun at full length.

python train.py --config=configs/voc_r50_fpn.py
"""

from detector.config import (
    AnchorConfig,
    Config,
    DataConfig,
    HeadConfig,
    ModelConfig,
    PyramidConfig,
    RpnConfig,
    TrainConfig,
)

config = Config(
    data=DataConfig(
        train=("voc2007:trainval", "voc2012:trainval"),
        eval="voc2007:test",
        min_size=800,
        max_size=1333,
        scales=(0.6, 0.8, 1.0),
        buckets=3,
    ),
    model=ModelConfig(
        backbone="resnet50",
        pyramid=PyramidConfig(enabled=True),
        anchors=AnchorConfig(sizes=(32, 64, 128, 256, 512), offset=0, border="keep"),
        rpn=RpnConfig(train_candidates=2000, train_proposals=2000, test_candidates=1000, test_proposals=1000),
        head=HeadConfig(samples=512, pooler="align", body="mlp", sigma=3, nms_iou=0.5, score_threshold=0.05),
    ),
    train=TrainConfig(
        steps=18_000,
        batch_size=16,
        base_learning_rate=0.02,
        base_batch_size=16,
        weight_decay=1e-4,
        warmup_steps=100,
        drops=(12 / 18, 16 / 18),
        eval_every=4,
    ),
)
