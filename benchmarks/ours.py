"""Our side of the speed comparison, with default settings."""

from functools import partial
from pathlib import Path

import jax
import numpy as np
from PIL import Image

from benchmarks import workloads
from benchmarks.workloads import CLASSES, REGIONS, Job, Work
from detector import Config, Predictor, load_config, ops, runtime
from detector.data.framing import Framing
from detector.data.loader import collate, frame
from detector.data.transforms import Sample
from detector.training.step import Trainer
from detector.weights.starting import starting_weights

NAMES = [str(label) for label in range(CLASSES)]


def configure(job: Job) -> Config:
    recipe = "voc" if job["model"] == "vgg16" else "voc_r50_fpn"
    changes = {
        "data.min_size": job["min_size"],
        "data.max_size": job["min_size"] * 5 // 3,
        "data.scales": 1,
        "model.backbone": job["model"],
        "model.weights": "random",
        "model.rpn.train_proposals": 2000,
        "model.rpn.test_proposals": workloads.TEST_PROPOSALS,
        "model.head.samples": REGIONS,
        "model.head.score_threshold": workloads.SCORE_THRESHOLD,
        "train.batch_size": job.get("batch", 1),
        "train.clip_norm": 10,
        "runtime.precision": job["precision"],
    }
    return load_config(recipe, changes)


def training(job: Job) -> dict[str, Work]:
    config, size = configure(job), workloads.training_size(job)
    trainer, framing = Trainer(config, CLASSES, runtime.make_mesh(jax.local_devices()[:1])), Framing.of(config)
    state = trainer.initial_state(starting_weights(config, NAMES)[1])
    framed = {
        slot: frame(slot, Sample(Image.fromarray(pixels), boxes, labels, labels < 0), framing)
        for slot, (pixels, boxes, labels) in enumerate(workloads.photos(job["batch"], size))
    }
    batch = collate(framed, job["batch"], tuple(framing.round_up(np.array(size))), 32, np.uint8)

    def step() -> None:
        nonlocal state
        state, metrics = trainer.step(state, trainer.place(batch), np.float32(1e-5))
        jax.block_until_ready(state)
        assert np.isfinite(metrics["loss"])

    return {"step": step}


def inference(job: Job) -> dict[str, Work]:
    config, weights = starting_weights(configure(job), NAMES)
    model, files = Predictor(config, NAMES, weights), workloads.photo_files(Path(job["folder"]))
    return {"one": lambda: model.predict(files[0]), "batch": lambda: model.predict(files)}


def operations(job: Job) -> dict[str, Work]:
    features, boxes, scores = jax.device_put(workloads.op_inputs(job))
    regions = boxes[:: len(boxes) // REGIONS][:REGIONS]
    work = {"nms": lambda: jax.block_until_ready(ops.nms(boxes, scores, iou_threshold=0.7, max_output=2000))}
    for op in (ops.roi_pool, ops.roi_align):
        pool = partial(op, output_size=7, spatial_scale=1 / 16)

        @jax.jit
        def both_ways(features, regions, pool=pool):
            pooled, backward = jax.vjp(lambda x: pool(x, regions), features)
            return pooled, backward(pooled)

        work[f"{op.__name__} forward"] = lambda pool=pool: jax.block_until_ready(pool(features, regions))
        work[f"{op.__name__} both"] = lambda run=both_ways: jax.block_until_ready(run(features, regions))
    return work


if __name__ == "__main__":
    kinds = {"train": training, "infer": inference, "ops": operations}
    workloads.serve(
        lambda job: kinds[job["kind"]](job), lambda: (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use", 0)
    )
