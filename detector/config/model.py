"""The `model` section of the config. The defaults are the paper's; each recipe states where it differs."""

from dataclasses import field
from typing import Annotated, Literal

from pydantic import Field

from detector.anchor_shapes import anchor_shapes
from detector.config.fields import (
    BelowOne,
    Count,
    Fraction,
    Listed,
    Natural,
    NonNegative,
    OffsetScale,
    Part,
    Positive,
    Several,
    Share,
    Text,
    require,
    section,
)

NORM_GROUPS = 32


@section
class PyramidConfig:
    enabled: bool = False
    """Use a feature pyramid (FPN). Without one there is a single map, of stride 16."""
    channels: Count = 256
    """Channels of every level."""
    min_level: Annotated[int, Field(ge=2, le=5)] = 2
    """The finest level; level n has stride 2ⁿ."""
    max_level: Annotated[int, Field(ge=5, le=7)] = 6
    """The coarsest level. Those above 5 subsample the one below, and serve the RPN only."""
    norm: Literal["none", "group"] = "none"
    """Normalisation after each of the pyramid's convolutions."""

    def __post_init__(self) -> None:
        require(self.norm == "none" or self.channels % NORM_GROUPS == 0, "group norm needs channels in 32s")


@section
class AnchorConfig:
    sizes: Several[Positive] | Several[Several[Positive]] = (128, 256, 512)
    """Sides in pixels, after resizing. A pyramid takes one size, or one list of sizes, for each level; or a single
    list in a list, which is the finest level's and doubles from level to level."""
    ratios: Several[Positive | tuple[Positive, Positive]] = (0.5, 1, 2)
    """Each is height / width at equal area, or a pair of (width, height) factors on the size."""
    offset: Fraction = 0.5
    """Anchors are centred at (i + offset)·stride."""
    border: Literal["clip", "ignore", "keep"] = "ignore"
    """Anchors that cross the image's border are clipped, ignored in training, or kept."""


@section
class StageConfig:
    """What the RPN and the RoI head share: how candidates are labelled, sampled and scored."""

    positive_iou: Share = 0.5
    """A candidate is positive from this IoU on."""
    negative_iou: Share | None = None
    """A candidate is background below this IoU, and ignored between the two. None: at positive_iou."""
    keep_best: bool = False
    """The best-anchor rule: each box's best candidate is positive at any IoU above 0."""
    samples: Count = 128
    """Candidates an image that enter the loss."""
    positive_fraction: Share = 0.25
    """The largest share of positives among them."""
    repeat_negatives: bool = False
    """Fill a short sample by repeating negatives, instead of masking it."""
    sampler: Part | None = None
    """Your own sampler, called as ops.sample is."""
    offset_scale: OffsetScale = (0.1, 0.1, 0.2, 0.2)
    """Box offsets are divided by these."""
    box_loss: Literal["smooth_l1", "l1", "giou"] | Part = "smooth_l1"
    """The box loss, or your own: (offsets, target offsets, boxes, target boxes) → a loss for each box."""
    sigma: Positive = 1.0
    """Smooth L1 is quadratic below 1/σ²."""
    box_loss_over: Literal["sampled", "positives"] = "sampled"
    """The count that divides an image's box loss."""
    box_loss_weight: NonNegative = 1.0
    """The box loss's weight in the total."""
    class_loss: Part | None = None
    """Your own class loss in place of cross-entropy: (logits, labels) → a loss for each candidate."""

    def __post_init__(self) -> None:
        require((self.negative_iou or 0) <= self.positive_iou, "negative_iou cannot be above positive_iou")
        require(self.samples * self.positive_fraction >= 1, "samples × positive_fraction leaves room for no positive")


@section
class RpnConfig(StageConfig):
    positive_iou: Share = 0.7
    negative_iou: Share | None = 0.3
    keep_best: bool = True
    samples: Count = 256
    positive_fraction: Share = 0.5
    offset_scale: OffsetScale = (1, 1, 1, 1)
    sigma: Positive = 3.0
    train_candidates: Count = 12000
    """The best anchors of each level that enter NMS, in training."""
    train_proposals: Count = 2000
    """Proposals that leave it."""
    test_candidates: Count = 6000
    """The best anchors of each level that enter NMS, in inference."""
    test_proposals: Count = 300
    """Proposals that leave it."""
    nms_iou: Fraction = 0.7
    """A proposal is dropped above this IoU with a better one of its level."""
    min_side: Positive = 1e-3
    """Proposals with a shorter side, in pixels, are dropped."""


@section
class CascadeStage:
    positive_iou: Share
    offset_scale: OffsetScale
    weight: Positive = 1.0


@section
class HeadConfig(StageConfig):
    jittered_copies: Natural = 0
    """Randomly moved copies of each true box that join the proposals in training, as early positives."""
    pooler: Literal["max_pool", "align", "align_max"] | Part = "max_pool"
    """RoI max pool, RoIAlign by mean or by max, or your own, called as ops.roi_pool is on one map."""
    output_size: Count = 7
    """Bins along each side of a pooled region."""
    sampling_ratio: Annotated[int, Field(ge=1, le=16)] = 2
    """RoIAlign's samples along each side of a bin."""
    aligned: bool = True
    """RoIAlign takes cell centres to lie at half pixels."""
    body: Literal["trunk", "mlp"] = "trunk"
    """The trunk's own last layers (VGG16's fc6 and fc7, a ResNet's last stage), or new dense layers."""
    widths: Several[Count] = (1024, 1024)
    """The sizes of the new dense layers."""
    norm: Literal["none", "group"] = "none"
    """Normalisation after each new dense layer."""
    dropout: BelowOne = 0.0
    """Dropout after each dense layer, in training."""
    class_agnostic: bool = False
    """Predict one box for a region, instead of one for each class."""
    trunk_scores: bool = False
    """Add class logits read straight from the trunk's last map, averaged over the region. They learn much sooner."""
    background_prior: BelowOne = 0.0
    """The background's probability in an untrained head. 0: equal to each class's."""
    cascade: tuple[CascadeStage, ...] = ()
    """Further stages, each refining the boxes of the one before: a list of {positive_iou, offset_scale, weight}."""
    nms: Literal["hard", "linear", "gaussian"] = "hard"
    """The final NMS, by class: greedy, or Soft-NMS with a linear or a Gaussian decay."""
    nms_iou: Fraction = 0.3
    """Its IoU threshold (hard and linear)."""
    nms_sigma: Positive = 0.5
    """The width of the Gaussian decay."""
    score_threshold: BelowOne = 0.001
    """Detections must score above this."""
    max_detections: Count = 100
    """Detections an image."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.norm == "group":
            require(self.body == "mlp", "group norm needs body='mlp'")
            require(
                all(width % NORM_GROUPS == 0 and width > 64 for width in self.widths),
                "group norm needs widths in 32s, above 64",
            )


@section
class ModelConfig:
    backbone: Literal["vgg16", "resnet18", "resnet50", "resnet101", "mobilenet_v2", "tiny"] | Part = "vgg16"
    """The trunk, or your own: (compute, rngs) → a module; see docs/parts.md."""
    weights: Text = "imagenet"
    """Where training starts: imagenet; random; a Hugging Face repository or a file with the trunk's weights;
    or a whole detector (a run folder, an exported model, a torchvision checkpoint)."""
    frozen_stages: Natural = 2
    """The trunk's first stages, counting a stem as one, that do not train."""
    habits: Literal["detector", "torchvision"] = "detector"
    """Whose anchors, resizing and canvases to use. A torchvision checkpoint sets this by itself."""
    norm_epsilon: NonNegative | None = None
    """The ε of imported batch norms. None: 0 for torchvision's COCO file, else 1e-5."""
    fixed_caps: Listed[str] = ()
    """Caps on proposals and detections that crowded data must not raise. An override of a cap adds it here."""
    pyramid: PyramidConfig = field(default_factory=PyramidConfig)
    anchors: AnchorConfig = field(default_factory=AnchorConfig)
    rpn: RpnConfig = field(default_factory=RpnConfig)
    head: HeadConfig = field(default_factory=HeadConfig)

    def __post_init__(self) -> None:
        levels = self.anchor_levels()
        require(len({len(shapes) for _, shapes in levels}) == 1, "anchors.sizes needs as many sizes on every level")
        name, head = self.backbone, self.head
        resnet = isinstance(name, str) and name.startswith("resnet")
        if self.pyramid.enabled:
            require(name not in ("vgg16", "tiny"), f"{name} has no pyramid: choose a ResNet or mobilenet_v2")
        if head.body == "trunk":
            fits = name == "vgg16" or (resnet and not self.pyramid.enabled)
            require(fits, "head.body='trunk' needs vgg16, or a ResNet without a pyramid: set head.body='mlp'")
            require(resnet or head.output_size == 7, "VGG16's fc6 needs head.output_size=7: or set head.body='mlp'")
            require(not (resnet and head.dropout), "a ResNet's last stage has no dense layer for head.dropout")
        if isinstance(name, str):
            stages = 3 if name == "tiny" else 5 if name == "vgg16" or self.pyramid.enabled else 4
            require(self.frozen_stages <= stages, f"frozen_stages is above this trunk's {stages} stages")
        if name == "tiny" or callable(name):
            require(self.weights != "imagenet", "this trunk has no ImageNet weights: set weights='random'")

    def anchor_strides(self) -> list[int]:
        if self.pyramid.enabled:
            return [2**level for level in range(self.pyramid.min_level, self.pyramid.max_level + 1)]
        return [8 if self.backbone == "tiny" else 16]

    def anchor_sizes(self) -> list[tuple[float, ...]]:
        """Those of each level."""
        count, first = len(self.anchor_strides()), self.anchors.sizes[0]
        groups: list = [size if isinstance(size, tuple) else (size,) for size in self.anchors.sizes]
        if isinstance(first, tuple) and len(groups) == 1:
            groups = [tuple(size * 2**level for size in first) for level in range(count)]
        elif count == 1 and not isinstance(first, tuple):
            groups = [self.anchors.sizes]
        require(
            len(groups) == count,
            f"anchors.sizes has {len(groups)} entries for {count} levels: give a size, or a list, for each",
        )
        return groups

    def anchor_levels(self) -> tuple[tuple[int, tuple[tuple[float, float], ...]], ...]:
        """The stride of each level, and the (width, height) of its anchors."""
        levels = zip(self.anchor_strides(), self.anchor_sizes(), strict=True)
        return tuple((stride, anchor_shapes(sizes, self.anchors.ratios)) for stride, sizes in levels)
