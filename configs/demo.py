"""A small trunk on generated shapes, with nothing to download.

python train.py --config=configs/demo.py
"""

from detector.config import AnchorConfig, Config, DataConfig, HeadConfig, ModelConfig, RpnConfig, TrainConfig

config = Config(
    data=DataConfig(train="shapes:train", eval="shapes:val", min_size=128, max_size=128),
    model=ModelConfig(
        backbone="tiny",
        weights="random",
        frozen_stages=0,
        anchors=AnchorConfig(sizes=(18, 32, 56), ratios=(1,), border="keep"),
        rpn=RpnConfig(
            positive_iou=0.6,
            samples=64,
            box_loss_over="positives",
            train_candidates=256,
            train_proposals=64,
            test_candidates=256,
            test_proposals=64,
        ),
        head=HeadConfig(
            samples=32,
            positive_fraction=0.5,
            pooler="align",
            output_size=5,
            body="mlp",
            widths=(256,),
            class_agnostic=True,
            nms_iou=0.4,
            score_threshold=0.01,
        ),
    ),
    train=TrainConfig(
        epochs=4,
        batch_size=8,
        optimizer="adamw",
        base_learning_rate=2e-3,
        base_batch_size=8,
        weight_decay=0.01,
        schedule="cosine",
        warmup_steps=50,
        clip_norm=10,
    ),
)
