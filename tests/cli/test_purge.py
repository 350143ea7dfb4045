import pytest

from tests.support.commands import run_tocsin
from tests.support.replays import build_numbered_tweet, encode_lines, is_in_any_file, run_replay


@pytest.mark.slow
def test_purge_prints_its_count_and_leaves_no_text_in_the_output_directory(address, tmp_path):
    other_user = {"id_str": "8", "screen_name": "sedge"}
    posts = encode_lines(
        build_numbered_tweet(1, "retracted"),
        build_numbered_tweet(2, "retracted" + "." * 50_000),
        build_numbered_tweet(3, user=other_user),
    )
    run_replay(tmp_path, "-", "--archive", address, input=posts)
    arguments = "purge", "--archive", address, "--author", "@yarrow"
    assert run_tocsin(*arguments, "--dry-run").stdout == "Posts that would be erased: 1.\n"
    assert b"retracted" in (tmp_path / "dead.jsonl").read_bytes()
    assert run_tocsin(*arguments).stdout == "Posts erased: 1.\n"
    assert (is_in_any_file(tmp_path, "retracted"), is_in_any_file(tmp_path, "house 3")) == (False, True)


@pytest.mark.parametrize(
    ("arguments", "exit_code", "expected_message"),
    [
        ([], 2, "exactly one of"),
        (["--older-than", "30"], 2, "like 90s"),
        (["--key", "1229269797376096687"], 2, "like x:"),
        (["--older-than", "30d"], 1, "There is no archive"),
    ],
)
def test_invalid_call_prints_one_line_and_creates_no_file(tmp_path, arguments, exit_code, expected_message):
    result = run_tocsin("purge", "--archive", tmp_path, *arguments)
    assert (result.returncode, result.stderr.count("\n"), list(tmp_path.iterdir())) == (exit_code, 1, [])
    assert expected_message in result.stderr
