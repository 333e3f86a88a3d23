"""MobileNetV2 FPN on VOC 07+12. Unrun at full length.

python train.py --config=configs/voc_mobilenet.py
"""

from detector.config import load_config

config = load_config("voc_r50_fpn", {"model.backbone": "mobilenet_v2"})
