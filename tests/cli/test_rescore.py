import json
import shutil

import pytest

from tests.support.archives import build_triage, drain_pending
from tests.support.commands import SAMPLE, run_tocsin
from tests.support.replays import (
    assert_files_match_the_archive,
    build_deletion_notice,
    build_numbered_tweet,
    encode_lines,
    read_archived_records,
    read_output_files,
    run_replay,
)
from tocsin.archive import Archive
from tocsin.model.manifest import BUNDLED_DIRECTORY, MANIFEST_FILE

pytestmark = pytest.mark.slow


@pytest.fixture
def model(tmp_path):
    """A copy of the bundled model with another name, whose intent Other is called Noise."""
    directory = shutil.copytree(BUNDLED_DIRECTORY, tmp_path / "model")
    manifest = (directory / MANIFEST_FILE).read_text().replace('"Other"', '"Noise"')
    (directory / MANIFEST_FILE).write_text(json.dumps(json.loads(manifest) | {"name": "renamed@1"}))
    return directory


def read_scoring(output_directory):
    """Return the distinct pairs of model family and presence of evidence."""
    posts = map(json.loads, read_archived_records(output_directory))
    return {(post["model"] == "renamed@1", post["evidence"] is not None) for post in posts}


def test_replay_keeps_the_model_options_and_scores_until_a_rescore(tmp_path, model):
    output_directory = tmp_path / "out"
    run_replay(output_directory, SAMPLE, "--model", model, "--explain")
    (output_directory / "topics" / "notes.jsonl").write_text("the user's own")
    run_replay(output_directory, input=encode_lines(build_numbered_tweet(1)))
    assert read_scoring(output_directory) == {(True, True)}
    earlier_records = set(read_archived_records(output_directory))

    options = "--out", output_directory, "--model", "bundled", "--no-explain"
    result = run_tocsin("replay", SAMPLE, "-", *options, input=encode_lines(build_numbered_tweet(2)))
    assert "Earlier posts keep their scores" in result.stderr
    assert earlier_records < set(read_archived_records(output_directory))
    assert read_scoring(output_directory) == {(True, True), (False, False)}
    assert read_output_files(output_directory)["noise.jsonl"]

    stdout = run_tocsin("rescore", "--archive", output_directory).stdout
    assert stdout.endswith(f": {len(earlier_records) + 1}. Changed: {len(earlier_records)}.\n")
    assert read_scoring(output_directory) == {(False, False)}
    files = read_output_files(output_directory)
    assert (files["noise.jsonl"], files["notes.jsonl"]) == (b"", b"the user's own")
    (output_directory / "topics" / "notes.jsonl").unlink()
    assert_files_match_the_archive(output_directory)


def test_missing_model_stops_posts_but_not_deletions(tmp_path, model):
    output_directory, posts = tmp_path / "out", encode_lines(build_numbered_tweet(1))
    run_replay(output_directory, "-", "--model", model, input=posts)
    shutil.rmtree(model)
    result = run_tocsin("replay", "-", "--out", output_directory, input=posts)
    assert (result.returncode, result.stderr.count("\n"), "Pass --model" in result.stderr) == (1, 1, True)
    run_replay(output_directory, input=encode_lines(build_deletion_notice(1)))
    assert read_archived_records(output_directory) == []


def test_archive_of_workers_is_not_rescored_without_a_model(tmp_path):
    with Archive(str(tmp_path)) as archive:
        archive.write_batch([build_triage(1)], ["raw[0]@0"])
        result = run_tocsin("rescore", "--archive", tmp_path)
        assert (result.returncode, "Pass --model" in result.stderr) == (1, True)
        assert list(archive.iter_posts()) == [build_triage(1)]


def test_archive_of_workers_is_rescored_and_nothing_is_published(postgres, model):
    with Archive(postgres) as archive:
        archive.write_batch([build_triage(1)], ["raw[0]@0"])
        assert run_tocsin("rescore", "--archive", postgres, "--model", model).returncode == 0
        (post,) = archive.iter_posts()
        assert (post.model, drain_pending(archive)) == ("renamed@1", [])
        assert archive.write_batch([post], ["raw[0]@1"]).messages == []
