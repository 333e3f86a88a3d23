"""Saves a trained RPN's 12,000 best boxes on one of its evaluation images, before NMS: proposals.py RUN OUT.npz"""

import sys

import jax
import numpy as np

from detector import runtime
from detector.data import load_dataset
from detector.inference.loading import open_model
from detector.models.network import Network

UNTHINNED = {"model.rpn.test_candidates": 12000, "model.rpn.test_proposals": 12000, "model.rpn.nms_iou": 1}


def main(run: str, output: str) -> None:
    config, class_names, weights = open_model(run, UNTHINNED, "newest", None)
    network = Network(config.model, len(class_names), runtime.Compute())
    photo = np.asarray(load_dataset(config.data.eval)[0].open_image().resize((800, 600)))

    @jax.jit
    def propose(weights, images):
        model = network.bind(weights)
        return model.rpn.propose(*model.features(images, np.array([photo.shape[:2]])), training=False)

    boxes, scores, valid = jax.device_get(propose(weights, photo[None]))
    np.savez(output, boxes=boxes[valid], scores=scores[valid])


if __name__ == "__main__":
    main(*sys.argv[1:])
