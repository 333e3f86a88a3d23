import pytest


@pytest.mark.parametrize(("words", "seeds"), [("", 3), ("--seeds 5", 5), ("--seeds 0", [0]), ("--seeds 4 7", [4, 7])])
def test_the_options_reach_the_ablation(words, seeds, command, monkeypatch):
    calls = []
    monkeypatch.setattr("detector.experiments.ablation.ablate", lambda *a, **k: calls.append((a, k)) or "the table")
    variant = "--variant few model.anchors.sizes=16,32 data.flip=false"
    grid = "--grid model.head.pooler align max_pool --grid train.clip_norm none 1"
    code, out, _ = command(*f"ablate --config=demo --config.train.epochs=1 {variant} {grid} {words}".split())
    (((base, variants), options),) = calls
    assert (code, out, base.train.epochs) == (0, "the table\n", 1)
    assert variants == {"few": {"model.anchors.sizes": ["16", "32"], "data.flip": "false"}}
    assert options["grid"] == {"model.head.pooler": ["align", "max_pool"], "train.clip_norm": [None, "1"]}
    assert options["seeds"] == seeds


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", "needs a variant"),
        ("--variant a", "NAME KEY=VALUE"),
        ("--variant a data.flip", "needs a value"),
        ("--variant a data.flop=false", "Did you mean data.flip?"),
        ("--variant a data.flip=false --variant a data.crop=0.5", "each name once"),
        ("--variant base data.flip=false", "cannot be named 'base'"),
        ("--variant a data.eval=shapes:test:4", "other evaluation images"),
        ("--variant a data.flip=false --seeds 1 1", "none twice"),
        ("--variant a data.flip=false --seeds 0 -1", "seed: "),
        ("--grid seed 1 2", "give `seeds` instead"),
        ("--grid model.head.pooler align", "other than the base"),
        ("--grid model.head.pooler align_mx", "Did you mean 'align_max'?"),
        ("--grid data.crop 0.5 --grid data.crop 0.7", "after one --grid"),
    ],
)
def test_bad_input_is_refused_before_any_training(words, expected, refusal):
    assert expected in refusal("ablate", "--config=demo", "--config.data.train=shapes:train:4", *words.split())
