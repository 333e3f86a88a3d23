import numpy as np
import pytest
from numpy.testing import assert_allclose

from detector.config import TrainConfig
from detector.training.optimizer import learning_rate, make_optimizer

PARAMS = {"kernel": np.full((1, 1), 2.0), "bias": np.full(1, 2.0)}


def directions(gradients, **settings):
    """The kernel's and the bias's, after these gradients."""
    optimizer = make_optimizer(TrainConfig(weight_decay=0.1, **settings))
    state = optimizer.init(PARAMS)
    for gradient in gradients:
        found, state = optimizer.update({name: 0 * value + gradient for name, value in PARAMS.items()}, state, PARAMS)
    return [found[name].item() for name in PARAMS]


def test_sgd_puts_the_decay_into_the_momentum():
    assert_allclose(directions([3, 1], momentum=0.5), [0.5 * 3.2 + 1.2] * 2, rtol=1e-6)


def test_adamw_normalises_the_gradient_and_decays_only_kernels():
    assert_allclose(directions([30, 30], optimizer="adamw"), [1.2, 1], rtol=1e-4)


@pytest.mark.parametrize(
    ("settings", "rates"),
    [
        ({"drops": (0.5, 0.8)}, {0: 1, 49: 1, 50: 0.1, 79: 0.1, 80: 0.01, 99: 0.01}),
        ({"drops": ()}, {99: 1}),
        ({"warmup_steps": 10}, {0: 0.1, 4: 0.5, 9: 1, 10: 1}),
        ({"warmup_steps": 500}, {0: 0.05, 19: 1}),
        ({"schedule": "cosine", "warmup_steps": 10}, {0: 0.1, 10: 1, 40: 0.75, 55: 0.5, 70: 0.25}),
    ],
)
def test_schedules(settings, rates):
    config = TrainConfig(learning_rate=1, **settings)
    assert {step: learning_rate(config, step, 100) for step in rates} == pytest.approx(rates)


@pytest.mark.parametrize("schedule", ["step", "cosine"])
def test_a_run_of_one_step_has_the_peak_rate(schedule):
    assert learning_rate(TrainConfig(learning_rate=1, warmup_steps=500, schedule=schedule), 0, 1) == 1


def test_the_recipes_rate_scales_with_the_batch_and_a_given_rate_does_not():
    recipe = {"base_learning_rate": 0.02, "base_batch_size": 16, "batch_size": 4}
    assert TrainConfig(**recipe).peak_rate == pytest.approx(0.005)
    assert TrainConfig(**recipe, learning_rate=0.3).peak_rate == 0.3
