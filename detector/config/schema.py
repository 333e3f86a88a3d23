"""The whole config, and its sections on data, training and the machine."""

from dataclasses import field
from typing import Annotated, Literal

from pydantic import Field

from detector.config.fields import (
    BelowOne,
    Count,
    Fraction,
    Listed,
    Natural,
    NonNegative,
    Part,
    Positive,
    Several,
    Share,
    Text,
    require,
    section,
)
from detector.config.model import ModelConfig

Side = Annotated[int, Field(ge=32, le=16384)]


@section
class DataConfig:
    train: Text | Several[Text] | None = None
    """The training split, or several."""
    eval: Text | Several[Text] | None = None
    """The evaluation split, or several. None: hold out a share of the training set."""
    holdout: Annotated[float, Field(gt=0, lt=1)] = 0.1
    """That share."""
    classes: Several[str] | None = None
    """The class names, in order; objects of other classes are left out. None: all that the data has."""
    folder: Text | None = None
    """Where public sets are kept. None: $DETECTOR_DATA, or ~/.cache/detector/data."""
    min_size: Side = 600
    """Images are scaled until the short side is this long,"""
    max_size: Side = 1000
    """or the long side this long, whichever comes first."""
    scales: Several[Annotated[float, Field(gt=0, le=4)]] = (1.0,)
    """Scale jitter: each training batch multiplies both sizes by one of these."""
    buckets: Count = 4
    """The most canvas shapes for each scale. More means less padding and more compiling."""
    flip: bool = True
    """Mirror half of the training images."""
    crop: Share = 1.0
    """Zoom half of the training images to a random window, with sides down to this share. 1: never."""
    color_jitter: BelowOne = 0.0
    """Change brightness, contrast and saturation by random factors within 1 ± this."""
    augment: Part | None = None
    """Your own augmentation: (NumPy generator, Sample) → Sample, before the others."""
    workers: Natural | None = None
    """Threads that read images. None: one for each core, up to 16."""

    def __post_init__(self) -> None:
        require(self.min_size <= self.max_size, f"min_size {self.min_size} is above max_size {self.max_size}")
        require(self.min_size * min(self.scales) >= 16, "the smallest of scales leaves images under 16 px")
        require(len(set(self.classes or ())) == len(self.classes or ()), "classes names a class twice")


@section
class TrainConfig:
    epochs: Count = 14
    """Passes over the training set."""
    steps: Count | None = None
    """The length of the run in steps; it wins over epochs."""
    batch_size: Count = 4
    """Images a step, over all devices and hosts."""
    learning_rate: Positive | None = None
    """The peak rate. None: base_learning_rate × (batch_size / base_batch_size) ^ batch_exponent."""
    base_learning_rate: Positive = 1e-3
    """The recipe's rate,"""
    base_batch_size: Count = 1
    """at this batch size."""
    batch_exponent: Fraction = 1.0
    """How the recipe's rate follows the batch size: 1 is linear, and 0.5 is the usual rule for Adam."""
    trunk_rate: Positive = 1.0
    """The trunk's rate, as a multiple of the rest's."""
    optimizer: Literal["sgd", "adamw"] = "sgd"
    """SGD with momentum, or AdamW."""
    momentum: BelowOne = 0.9
    """SGD's momentum, or Adam's β₁."""
    weight_decay: NonNegative = 5e-4
    """SGD decays every trained weight; AdamW only kernels."""
    clip_norm: Positive | None = None
    """The largest norm of the whole gradient."""
    schedule: Literal["step", "cosine"] = "step"
    """The rate drops tenfold at each of `drops`, or follows a cosine to 0."""
    drops: Listed[Fraction] = (5 / 7,)
    """When it drops, as shares of the run."""
    warmup_steps: Natural = 0
    """Steps of linear warm-up; in a short run, at most a fifth of it."""
    ema: BelowOne = 0.0
    """The decay of a running average of the weights, which then serves for inference. 0: none."""
    accumulate: Count = 1
    """Work through each device's images in this many turns: the same update in less memory."""
    remat: bool = False
    """Recompute the trunk's activations in the backward pass, instead of keeping them."""
    eval_every: Natural = 0
    """Epochs between evaluations. 0: only at the end."""
    checkpoint_every: Natural = 1
    """Epochs between checkpoints. 0: go by the clock alone."""
    checkpoint_minutes: Positive = 10.0
    """The longest time between checkpoints."""
    log_every: Count = 1
    """Steps between rows of the log; a row holds their mean."""

    @property
    def peak_rate(self) -> float:
        scale = (self.batch_size / self.base_batch_size) ** self.batch_exponent
        return self.learning_rate or self.base_learning_rate * scale


@section
class RuntimeConfig:
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    """The network's precision. auto: bfloat16 where the hardware has it. Geometry is always float32."""
    fast_cpu: bool = True
    """On a CPU, use our own convolutions instead of XLA's. They rule out jax.jvp."""
    deterministic: bool = False
    """On a GPU, use only kernels that give the same bits every time. A CPU always does."""
    eval_batch_size: Count | None = None
    """Images on each device in inference. None: 1 on a CPU, 8 elsewhere."""


@section
class Config:
    name: Annotated[str, Field(pattern=r"^[^/\\]+$")] = "run"
    """The run goes to runs/<name> unless a folder is given. A config file's name by default."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """Decides the new layers' weights, the order of the data and every random draw."""
    from_data: Listed[
        Literal["model.anchors.sizes", "model.anchors.ratios", "model.pyramid.min_level", "train.epochs"]
    ] = ()
    """Keys whose values follow from the training set; epochs only grow. An override takes its key off this list."""
    data: DataConfig = field(default_factory=DataConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    train: TrainConfig = field(default_factory=TrainConfig)
    runtime: RuntimeConfig = field(default_factory=RuntimeConfig)
