"""torchvision's Faster R-CNN with our architectures and counts, under any of the settings that may speed it up."""

import torch
import torchvision
from torch import nn
from torch.utils._pytree import tree_map_only
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor

from benchmarks import workloads

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Tuned(nn.Module):
    """Runs a part of the network in bfloat16 or channels-last. Plain autocast would round the boxes too."""

    def __init__(self, inner, settings, *, widen):
        super().__init__()
        self.half_precision, self.channels_last, self.widen = settings["bfloat16"], settings["channels_last"], widen
        self.inner = torch.compile(inner) if settings["compile"] else inner

    def forward(self, x):
        if self.channels_last:
            x = tree_map_only(
                torch.Tensor, lambda t: t.contiguous(memory_format=torch.channels_last) if t.ndim == 4 else t, x
            )
        with torch.autocast(DEVICE, torch.bfloat16, enabled=self.half_precision):
            y = self.inner(x)
        return tree_map_only(torch.Tensor, torch.Tensor.float, y) if self.widen else y


class MaxPooler(nn.Module):
    def forward(self, features, boxes, _):
        return torchvision.ops.roi_pool(features["0"], boxes, 7, 1 / 16)


def build(job, classes=workloads.CLASSES, trunk_weights=None, **changes):
    shared = {
        "min_size": job["min_size"],
        "max_size": job["min_size"] * 5 // 3,
        "box_batch_size_per_image": workloads.REGIONS,
        "rpn_post_nms_top_n_test": workloads.TEST_PROPOSALS,
        "box_score_thresh": workloads.SCORE_THRESHOLD,
        **changes,
    }
    torch.manual_seed(job.get("seed", 0))
    model = _vgg16(classes, shared) if job["model"] == "vgg16" else _resnet_fpn(job["model"], classes, shared)
    if trunk_weights:
        model.backbone.body.load_state_dict({k: v for k, v in trunk_weights.items() if not k.startswith("fc.")})
    settings = job["settings"]
    torch.backends.cudnn.benchmark = settings["tuned"]
    if settings["tuned"]:
        heads = model.roi_heads
        # The poolers need features of their boxes' type, so the trunk's maps are widened.
        model.backbone = Tuned(model.backbone, settings, widen=True)
        model.rpn.head = Tuned(model.rpn.head, settings, widen=True)
        heads.box_head = Tuned(heads.box_head, settings | {"channels_last": False}, widen=False)
        heads.box_predictor = Tuned(heads.box_predictor, settings | {"compile": False}, widen=True)
    return model.to(DEVICE, memory_format=torch.channels_last if settings["channels_last"] else torch.contiguous_format)


def for_inference(model, settings):
    """Rounds the weights once, where autocast would round them at every call."""
    for layer in model.modules():
        if settings["bfloat16"] and isinstance(layer, nn.Conv2d | nn.Linear):
            layer.bfloat16()
    return model.eval()


def make_optimizer(model, settings):
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    return torch.optim.SGD(trained, 1e-5, momentum=0.9, weight_decay=1e-4, fused=settings["tuned"] or None)


def train_step(model, optimizer, images, targets):
    images = [image.to(DEVICE, non_blocking=True) / 255 for image in images]
    targets = [{name: value.to(DEVICE, non_blocking=True) for name, value in target.items()} for target in targets]
    loss = sum(model(images, targets).values())
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 10, foreach=optimizer.defaults["fused"])
    optimizer.step()
    return loss


def _vgg16(classes, shared):
    vgg = torchvision.models.vgg16()
    trunk = vgg.features[:-1]
    trunk.out_channels = 512
    trunk[:10].requires_grad_(False)
    model = FasterRCNN(
        trunk,
        rpn_anchor_generator=AnchorGenerator(((128, 256, 512),), ((0.5, 1, 2),)),
        box_head=nn.Sequential(nn.Flatten(), *vgg.classifier[:2], *vgg.classifier[3:5]),
        box_predictor=FastRCNNPredictor(4096, classes + 1),
        rpn_pre_nms_top_n_train=12000,
        rpn_pre_nms_top_n_test=6000,
        box_nms_thresh=0.3,
        **shared,
    )
    model.roi_heads.box_roi_pool = MaxPooler()
    return model


def _resnet_fpn(name, classes, shared):
    trunk = resnet_fpn_backbone(backbone_name=name, weights=None, trainable_layers=3)
    for block in trunk.modules():  # as on our side: with random weights, frozen batch norm lets activations explode
        if isinstance(block, torchvision.models.resnet.BasicBlock | torchvision.models.resnet.Bottleneck):
            getattr(block, "bn3", block.bn2).weight.fill_(0.2)
    return FasterRCNN(trunk, classes + 1, **shared)
