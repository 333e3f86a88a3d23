"""VGG16 on VOC2007 as in Ren, He, Girshick and Sun (2015), who report 69.9 mAP. Unrun at full length.

python train.py --config=configs/voc_paper.py
"""

from detector.config import Config, DataConfig, HeadConfig, ModelConfig, RpnConfig, TrainConfig

config = Config(
    data=DataConfig(train="voc2007:trainval", eval="voc2007:test", min_size=600, max_size=1000),
    model=ModelConfig(backbone="vgg16", rpn=RpnConfig(min_side=16), head=HeadConfig(dropout=0.5)),
    train=TrainConfig(steps=70_000, batch_size=1, base_learning_rate=1e-3, drops=(50 / 70,), eval_every=4),
)
