"""The update rule, and the learning rate at each step."""

from math import cos, pi

import optax

from detector.config import TrainConfig
from detector.models.network import Weights


def make_optimizer(config: TrainConfig) -> optax.GradientTransformation:
    """The direction of descent. The step multiplies it by the rate, so one program serves every schedule."""
    if config.optimizer == "sgd":
        return optax.chain(optax.add_decayed_weights(config.weight_decay), optax.trace(config.momentum))

    def kernels(params: Weights) -> dict[str, bool]:
        return {name: value.ndim > 1 for name, value in params.items()}

    return optax.chain(optax.scale_by_adam(config.momentum), optax.add_decayed_weights(config.weight_decay, kernels))


def learning_rate(config: TrainConfig, step: int, steps: int) -> float:
    """The rate of a step, counted from 0, in a run of `steps`."""
    warmup = min(config.warmup_steps, steps // 5)
    if step < warmup:
        return config.peak_rate * (step + 1) / warmup
    if config.schedule == "cosine":
        return config.peak_rate * 0.5 * (1 + cos(pi * (step - warmup) / (steps - warmup)))
    return config.peak_rate * 0.1 ** sum(step >= round(drop * steps) for drop in config.drops)
