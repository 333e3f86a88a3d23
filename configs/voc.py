"""VGG16 on VOC2007 at up to 600×600. Unrun at full length.

python train.py --config=configs/voc.py
"""

from detector.config import AnchorConfig, Config, DataConfig, HeadConfig, ModelConfig, RpnConfig, TrainConfig

config = Config(
    data=DataConfig(train="voc2007:trainval", eval="voc2007:test", min_size=600, max_size=600),
    model=ModelConfig(
        backbone="vgg16",
        anchors=AnchorConfig(sizes=(128, 256, 512), ratios=((1, 1), (1, 2), (2, 1)), border="clip"),
        rpn=RpnConfig(train_proposals=600, offset_scale=(0.25, 0.25, 0.25, 0.25), sigma=1, box_loss_over="positives"),
        head=HeadConfig(
            positive_fraction=0.5,
            repeat_negatives=True,
            offset_scale=(1 / 8, 1 / 8, 1 / 4, 1 / 4),
            box_loss_over="positives",
        ),
    ),
    train=TrainConfig(
        epochs=14,
        batch_size=4,
        base_learning_rate=4e-3,
        base_batch_size=4,
        warmup_steps=500,
        clip_norm=10,
        drops=(10 / 14,),
        eval_every=4,
    ),
)
