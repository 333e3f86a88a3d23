"""Pure, jitted functions of one image, with static shapes. Batches use `jax.vmap`."""

from detector.ops.anchors import generate_anchors, tile_anchors
from detector.ops.box_coding import decode_boxes, encode_boxes
from detector.ops.boxes import box_area, box_iou, clip_boxes
from detector.ops.levels import assign_levels
from detector.ops.losses import giou_loss, smooth_l1_loss
from detector.ops.matching import BACKGROUND, IGNORED, match, match_boxes
from detector.ops.nms import nms, soft_nms
from detector.ops.roi_align import roi_align
from detector.ops.roi_mean import roi_mean
from detector.ops.roi_pool import roi_pool
from detector.ops.sampling import sample

__all__ = [
    "BACKGROUND",
    "IGNORED",
    "assign_levels",
    "box_area",
    "box_iou",
    "clip_boxes",
    "decode_boxes",
    "encode_boxes",
    "generate_anchors",
    "giou_loss",
    "match",
    "match_boxes",
    "nms",
    "roi_align",
    "roi_mean",
    "roi_pool",
    "sample",
    "smooth_l1_loss",
    "soft_nms",
    "tile_anchors",
]
