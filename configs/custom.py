"""ResNet-18 with a light pyramid, for your own images. Anchors and the run's length follow from them.

python train.py --config=configs/custom.py --config.data.train=photos/train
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
    from_data=("model.anchors.sizes", "model.anchors.ratios", "model.pyramid.min_level", "train.epochs"),
    data=DataConfig(min_size=480, max_size=800, buckets=2),
    model=ModelConfig(
        backbone="resnet18",
        pyramid=PyramidConfig(enabled=True, channels=128, min_level=3, max_level=5, norm="group"),
        anchors=AnchorConfig(sizes=((32, 40, 51),), border="keep"),
        rpn=RpnConfig(
            box_loss="l1",
            box_loss_over="positives",
            positive_iou=0.6,
            samples=128,
            train_candidates=400,
            train_proposals=200,
            test_candidates=1000,
            test_proposals=300,
        ),
        head=HeadConfig(
            samples=64,
            jittered_copies=4,
            positive_fraction=0.5,
            box_loss="l1",
            box_loss_over="positives",
            box_loss_weight=0.5,
            pooler="align",
            output_size=5,
            body="mlp",
            widths=(512,),
            norm="group",
            trunk_scores=True,
            class_agnostic=True,
            background_prior=0.8,
            nms="gaussian",
            nms_sigma=0.3,
        ),
    ),
    train=TrainConfig(
        epochs=12,
        batch_size=2,
        optimizer="adamw",
        base_learning_rate=4e-4,
        base_batch_size=2,
        batch_exponent=0.5,
        trunk_rate=0.1,
        weight_decay=0.05,
        schedule="cosine",
        warmup_steps=100,
        clip_norm=10,
        checkpoint_every=0,
    ),
)
