import pytest
import typer

from benchmarks import cled


def test_mistyped_row_name_is_rejected_instead_of_running_the_baseline(monkeypatch, tmp_path):
    monkeypatch.setattr(cled, "TABLE_2_ROWS", ("cled-clustr",))
    with pytest.raises(typer.BadParameter, match="unknown recipe 'cled-clustr'"):
        cled.main(tmp_path, [2], tmp_path)


def test_only_the_baseline_row_runs_the_baseline(monkeypatch, tmp_path):
    evaluators_by_name = {}
    monkeypatch.setattr(cled, "build_table", lambda *arguments: evaluators_by_name.update(arguments[3]))
    cled.main(tmp_path, [2, 3], tmp_path)
    baseline_rows = [
        name for name, evaluator in evaluators_by_name.items() if evaluator is cled.evaluate_baseline
    ]
    assert baseline_rows == [cled.BASELINE_NAME]
    assert evaluators_by_name["cled without EK"].keywords["recipe"].without == "EK"
