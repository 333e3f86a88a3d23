"""The public sets, `voc2007:*`, `voc2012:*` and `coco2017:*`, within the data folder."""

from pathlib import Path

from detector.data.download import Archive, provide
from detector.errors import DataError

_VOC = "https://thor.robots.ox.ac.uk/pascal/VOC"
_COCO = "http://images.cocodataset.org"

_VOC2007_TRAINVAL = Archive(
    f"{_VOC}/voc2007/VOCtrainval_06-Nov-2007.tar", "7d8cd951101b0957ddfd7a530bdc8a94f06121cfc1e511bb5937e973020c7508"
)
_VOC2007_TEST = Archive(
    f"{_VOC}/voc2007/VOCtest_06-Nov-2007.tar", "6836888e2e01dca84577a849d339fa4f73e1e4f135d312430c4856b5609b4892"
)
_VOC2012_TRAINVAL = Archive(
    f"{_VOC}/voc2012/VOCtrainval_11-May-2012.tar", "e14f763270cf193d0b5f74b169f44157a4b0c6efa708f4dd0ff78ee691763bcb"
)
_COCO_LABELS = Archive(
    f"{_COCO}/annotations/annotations_trainval2017.zip",
    "113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268",
)
_COCO_TRAIN = Archive(f"{_COCO}/zips/train2017.zip", "69a8bb58ea5f8f99d24875f21416de2e9ded3178e903f1f7603e283b9e06d929")
_COCO_VAL = Archive(f"{_COCO}/zips/val2017.zip", "4f7e2ccb2866ec5041993c9cf2a952bbed69647b115d0f74da7ce8f4bef82f05")

# The archive that holds each split's images. The test labels of VOC2012 and COCO are not public.
PUBLIC_SETS = {
    "voc2007": dict.fromkeys(("train", "val", "trainval"), _VOC2007_TRAINVAL) | {"test": _VOC2007_TEST},
    "voc2012": dict.fromkeys(("train", "val", "trainval"), _VOC2012_TRAINVAL),
    "coco2017": {"train": _COCO_TRAIN, "val": _COCO_VAL},
}


def fetch_public(name: str, split: str, home: Path, *, need_images: bool) -> Path:
    """The split's VOC list or COCO file, downloaded and unpacked if the data folder lacks it."""
    archives = PUBLIC_SETS[name]
    if split not in archives:
        choices = ", ".join(f"{name}:{known}" for known in archives)
        raise DataError(f"{name}:{split} is not a split with public labels. Use one of {choices}.")
    if name.startswith("voc"):
        listing = Path(name.upper(), "ImageSets", "Main", f"{split}.txt")
        if (home / listing).exists():
            return home / listing
        return provide(home / "VOCdevkit" / listing, archives[split], home, home)
    labels = Path("annotations", f"instances_{split}2017.json")
    root = next((root for root in (home, home / "coco") if (root / labels).exists()), home / "coco2017")
    if need_images and not (root / "images" / f"{split}2017").is_dir():
        provide(root / f"{split}2017", archives[split], home, root)
    return provide(root / labels, _COCO_LABELS, home, root)
