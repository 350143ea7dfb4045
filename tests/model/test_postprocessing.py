import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.model.manifest import BUNDLED_DIRECTORY, Calibration, Manifest
from tocsin.model.postprocessing import Postprocessor
from tocsin.model.runtime.base import ModelOutput

BUNDLED = Manifest.read(BUNDLED_DIRECTORY)
TYPES = BUNDLED.taxonomy.types
THRESHOLDS = {"SearchAndRescue": 0.05, "GoodsServices": 0.1, "EmergingThreats": 0.3}


def build_postprocessor(**changes):
    thresholds = [THRESHOLDS.get(name, 0.4) for name in TYPES]
    calibration = Calibration(slope=[1] * len(TYPES), offset=[0] * len(TYPES), threshold=thresholds)
    return Postprocessor(BUNDLED.model_copy(update={"calibration": calibration, **changes}), sensitivity=0)


def to_logits(probabilities):
    values = np.array(probabilities)
    return np.log(values / (1 - values))


def build_fields(priority=0.3, **scores):
    logits = to_logits([[scores.get(name, 0.01) for name in TYPES]])
    return build_postprocessor().build_fields(logits, to_logits([priority]))[0]


@pytest.mark.parametrize(
    ("scores", "expected_types", "expected_actionable"),
    [
        (
            {"Hashtags": 0.99, "Location": 0.9, "News": 0.5, "Weather": 0.6, "SearchAndRescue": 0.2},
            ["SearchAndRescue", "Weather", "News", "Hashtags", "Location"],
            True,
        ),
        ({"SearchAndRescue": 0.6, "GoodsServices": 0.9}, ["SearchAndRescue", "GoodsServices"], True),
        ({"SearchAndRescue": 0.06, "GoodsServices": 0.9}, ["GoodsServices", "SearchAndRescue"], True),
        ({"Irrelevant": 0.7, "Hashtags": 0.9, "Sentiment": 0.5}, ["Irrelevant"], False),
        ({"Irrelevant": 0.5, "News": 0.8}, ["News"], False),
        ({"Irrelevant": 0.9, "SearchAndRescue": 0.06}, ["SearchAndRescue"], True),
        ({"Irrelevant": 0.9, "Advice": 0.2, "priority": 0.8}, ["Advice"], True),
        ({"Irrelevant": 0.3, "Hashtags": 0.5}, ["Hashtags"], False),
        ({"EmergingThreats": 0.25}, ["EmergingThreats"], False),
    ],
)
def test_selection_and_order_of_types(scores, expected_types, expected_actionable):
    fields = build_fields(**scores)
    assert (fields["types"], fields["actionable"]) == (expected_types, expected_actionable)


@given(st.dictionaries(st.sampled_from([*TYPES, "priority"]), st.floats(0.001, 0.999), max_size=6))
def test_irrelevant_stands_alone_and_never_hides_an_actionable_type(scores):
    fields = build_fields(**scores)
    assert fields["type"] == fields["types"][0]
    if "Irrelevant" in fields["types"]:
        assert (fields["types"], fields["actionable"]) == (["Irrelevant"], False)
    passed = {name for name, threshold in THRESHOLDS.items() if scores.get(name, 0) > threshold + 1e-6}
    assert passed <= set(fields["types"])
    assert not passed or fields["type"] in BUNDLED.taxonomy.actionable


@pytest.mark.parametrize(("model_format", "expected_irrelevant"), [(1, 3), (2, -2)])
def test_windows_are_pooled_by_maximum_except_irrelevant(model_format, expected_irrelevant):
    output = ModelOutput(np.repeat([[3.0], [-2.0]], len(TYPES), 1), np.array([0.0, 1.0]), [])
    logits, priority = build_postprocessor(format=model_format).pool_windows(output, np.array([0]))
    assert dict(zip(TYPES, logits[0], strict=True)) == dict.fromkeys(TYPES, 3) | {
        "Irrelevant": expected_irrelevant
    }
    assert priority == [1]
