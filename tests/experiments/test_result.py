import csv
import io

import lxml.html
import pytest
from markdown_it import MarkdownIt
from PIL import Image

from detector.errors import RunError
from detector.experiments.intervals import Interval
from detector.experiments.result import AblationResult, VariantResult

AWKWARD_NAME = r"=a|b <i>*c*</i> $\bad_{1$ & [5%](x)"


def make_result(name="wider", seeds=(0, 1)):
    base = VariantResult((0.5, 0.6)[: len(seeds)], None, 12.0, 30.0)
    variant = VariantResult((0.48, 0.58)[: len(seeds)], Interval(-0.02, -0.05, 0.01), None, 25.0)
    return AblationResult("VOC12 mAP", "plain", seeds, 1000, {"plain": base, name: variant})


def first_column(html):
    return [cell.text_content() for cell in lxml.html.fromstring(html).xpath("//tr/td[1]")]


def test_the_text_gives_map_difference_interval_and_speed():
    _, base, variant, _, note = str(make_result()).splitlines()
    assert base.split() == ["plain", "55.00", "base", "12.0", "30.0"]
    assert variant.split() == ["wider", "53.00", "-2.00", "-5.00", "to", "+1.00", "25.0"]
    assert "between seeds and the choice of the 1,000 evaluation images" in note


def test_with_one_seed_every_form_says_what_is_left_out():
    result = make_result(seeds=(0,))
    for text in (str(result), result.to_markdown(), result.to_latex(), result._repr_html_()):
        assert "leave out the variation between training runs" in text
    assert "images only" in result.to_csv()
    assert "images only" in result.plot().axes[0].get_title("left")


def test_names_stay_text():
    result = make_result(AWKWARD_NAME)
    assert first_column(result._repr_html_()) == ["plain", AWKWARD_NAME]
    assert first_column(MarkdownIt().enable("table").render(result.to_markdown())) == ["plain", AWKWARD_NAME]
    assert r"\$\textbackslash{}bad\_\{1\$ \& {[}5\%{]}(x) & 53.00" in result.to_latex()
    row = list(csv.DictReader(io.StringIO(result.to_csv())))[1]
    assert (row["variant"], row["difference"], row["map_seed_1"]) == (f"'{AWKWARD_NAME}", "-0.02", "0.58")


def test_save_writes_every_form(tmp_path):
    result = make_result()
    result.save(tmp_path / "new")
    texts = [(tmp_path / f"new/ablation.{suffix}").read_text() for suffix in ("md", "csv", "tex")]
    assert texts == [result.to_markdown(), result.to_csv(), result.to_latex()]
    with Image.open(tmp_path / "new/ablation.png") as plot:
        assert plot.width > plot.height
    with pytest.raises(RunError, match="cannot be written"):
        result.save(tmp_path / "new/ablation.md")
