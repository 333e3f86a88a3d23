"""PASCAL VOC's mAP at IoU 0.5, by the rules of 2007 and of 2012."""

from typing import Any

from detector.evaluation.average_precision import class_ap, mean_of_known, voc07_ap, voc12_ap
from detector.evaluation.matching import match_voc
from detector.evaluation.pooled import Pooled


def voc_metrics(pooled: Pooled) -> dict[str, dict[str, Any]]:
    matches = match_voc(pooled)
    right, counted = matches.right, ~matches.ignored
    verdicts = [right[members].compress(counted[members]) for members in pooled.detections_by_class]
    metrics = {}
    for key, rule in (("voc07", voc07_ap), ("voc12", voc12_ap)):
        per_class = {
            name: class_ap(rule, verdict, total)
            for name, verdict, total in zip(pooled.class_names, verdicts, pooled.object_counts, strict=True)
        }
        metrics[key] = {"map": mean_of_known(per_class.values()), "per_class": per_class}
    return metrics
