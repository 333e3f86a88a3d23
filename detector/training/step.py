"""The training step: one jitted program over every device, with no I/O."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jax.sharding import Mesh
from jaxtyping import Array, Float, Int, PRNGKeyArray

from detector import runtime
from detector.config import Config
from detector.models.faster_rcnn import Losses
from detector.models.network import Network, Weights
from detector.structures import Batch
from detector.training.optimizer import make_optimizer

Metrics = dict[str, Float[Array, ""]]


class TrainState(NamedTuple):
    step: Int[Array, ""]  # steps done
    seed: Int[Array, ""]
    params: Weights
    frozen: Weights
    optimizer: optax.OptState
    average: Weights  # of the params; empty without train.ema

    @property
    def inference_weights(self) -> Weights:
        return self.frozen | self.params | self.average


class Trainer:
    """`state, metrics = trainer.step(state, trainer.place(batch), learning_rate)`. The old state is used up."""

    def __init__(self, config: Config, classes: int, mesh: Mesh | None = None) -> None:
        runtime.cache_compilations()
        self.config, self.mesh = config, mesh or runtime.make_mesh()
        self.network = Network(config.model, classes, runtime.choose_compute(config.runtime, remat=config.train.remat))
        self.optimizer = make_optimizer(config.train)
        self.step = runtime.compile_for(config.runtime, self._step, donate_argnums=0)

    @property
    def slots(self) -> range:
        """The places of the global batch that this host fills. Padding makes them divide among devices and turns."""
        turns = self.config.train.accumulate
        each = -(-self.config.train.batch_size // (self.mesh.size * turns)) * turns
        mine = [i for i, device in enumerate(self.mesh.devices.flat) if device.process_index == jax.process_index()]
        return range(mine[0] * each, (mine[-1] + 1) * each)

    def place(self, batch: Batch) -> Batch:
        return runtime.shard(batch, self.mesh)

    def new_state(self, weights: Mapping[str, Any]) -> TrainState:
        """The state before the first step, unplaced. Zeros come from NumPy, which compiles nothing."""
        params = {name: value for name, value in weights.items() if name in self.network.trainable}
        frozen = {name: value for name, value in weights.items() if name not in params}
        moments = jax.tree.map(
            lambda spec: np.zeros(spec.shape, spec.dtype), jax.eval_shape(self.optimizer.init, params)
        )
        counters: Any = np.int32(0), np.int32(self.config.seed)
        # A copy, because one buffer cannot be donated twice.
        average: Any = {name: np.array(value) for name, value in params.items()} if self.config.train.ema else {}
        return TrainState(counters[0], counters[1], params, frozen, moments, average)

    def initial_state(self, weights: Mapping[str, Any]) -> TrainState:
        return runtime.replicate(self.new_state(weights), self.mesh)

    def _step(self, state: TrainState, batch: Batch, learning_rate: float) -> tuple[TrainState, Metrics]:
        key = jax.random.fold_in(jax.random.key(state.seed), state.step)
        # Under plain sharded jit, top_k and NMS's loop would turn into collectives.
        gradients, losses = jax.shard_map(
            self._gradients,
            mesh=self.mesh,
            in_specs=(runtime.REPLICATED, runtime.REPLICATED, runtime.REPLICATED, runtime.SHARDED),
            out_specs=runtime.REPLICATED,
            check_vma=False,
        )(state.params, state.frozen, key, batch)
        with jax.named_scope("update"):
            state, norm = self._update(state, gradients, learning_rate)
        return state, {"loss": jnp.stack(losses).sum(), **losses._asdict(), "gradient_norm": norm}

    def _gradients(self, params: Weights, frozen: Weights, key: PRNGKeyArray, batch: Batch) -> tuple[Weights, Losses]:
        """Runs on each device's share of the batch, and gives the mean over all real images."""
        local, turns = len(batch.indices), self.config.train.accumulate
        places = lax.axis_index(runtime.DATA_AXIS) * local + jnp.arange(local)
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, places)
        images = jnp.maximum(lax.psum((batch.indices >= 0).sum(), runtime.DATA_AXIS), 1)

        def loss(params: Weights, batch: Batch, keys: PRNGKeyArray) -> tuple[Array, Losses]:
            model = self.network.bind(frozen | params)
            real = batch.indices >= 0
            targets = batch.targets._replace(valid=batch.targets.valid & real[:, None])
            each = model.losses(model.features(batch.images, batch.sizes), targets, keys)
            losses = Losses(*(values.sum(where=real) / images for values in each))
            return jnp.stack(losses).sum(), losses

        def add_turn(total: Any, part: tuple[Batch, PRNGKeyArray]) -> tuple[Any, None]:
            return optax.tree.add(total, gradients(params, *part)), None

        gradients = jax.grad(loss, has_aux=True)
        if turns == 1:
            total = gradients(params, batch, keys)
        else:
            parts = jax.tree.map(lambda array: array.reshape(turns, -1, *array.shape[1:]), (batch, keys))
            total, _ = lax.scan(add_turn, (optax.tree.zeros_like(params), Losses(*jnp.zeros(4))), parts)
        # XLA would copy every gradient even for a sum over one device.
        return lax.psum(total, runtime.DATA_AXIS) if self.mesh.size > 1 else total

    def _update(self, state: TrainState, gradients: Weights, learning_rate: float) -> tuple[TrainState, Array]:
        config = self.config.train
        norm = optax.tree.norm(gradients)
        if config.clip_norm:  # not Optax's clipping, which would compute the norm a second time
            gradients = optax.tree.scale(jnp.minimum(1, config.clip_norm / norm), gradients)
        directions, optimizer = self.optimizer.update(gradients, state.optimizer, state.params)
        params = {
            name: value - learning_rate * (config.trunk_rate if name.startswith("trunk.") else 1) * directions[name]  # type: ignore[index, call-overload]
            for name, value in state.params.items()
        }
        # The average forgets fast at first, or a short run would end near its starting weights.
        decay = jnp.minimum(config.ema, (1 + state.step) / (10 + state.step))
        average = {name: decay * value + (1 - decay) * params[name] for name, value in state.average.items()}
        return state._replace(step=state.step + 1, params=params, optimizer=optimizer, average=average), norm
