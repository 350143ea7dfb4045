import json
import os
import re
import resource
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from filelock import FileLock

from tests.support.archives import build_triage
from tests.support.commands import SAMPLE, parse_json_lines, run_tocsin
from tests.support.harness import wait_until
from tests.support.layouts import POINT, build_mastodon_status
from tests.support.replays import (
    FIRST_ID,
    assert_files_match_the_archive,
    build_deletion_notice,
    build_numbered_tweet,
    encode_lines,
    is_in_any_file,
    read_archived_records,
    read_output_files,
    run_replay,
    start_piped_replay,
)
from tocsin.archive import Archive


@pytest.mark.slow
def test_the_trecis_events_are_archived_and_a_second_run_adds_nothing(shared, tmp_path):
    events = sorted((shared / "data" / "trecis" / "events").iterdir())
    counts = {"posts": 8068, "new": 8009, "deleted": 0, "skipped": 0, "rejected": 0}
    assert run_replay(tmp_path, *events) == counts
    assert_files_match_the_archive(tmp_path)
    initial_files = read_output_files(tmp_path)
    assert run_replay(tmp_path, *events) == counts | {"new": 0}
    assert (read_output_files(tmp_path), len(read_archived_records(tmp_path))) == (initial_files, 8009)


def test_the_summary_has_counts_each_urgent_story_once_and_the_board_command(tmp_path):
    markup_text = "[bold]trapped[/bold] \x1b[2J on the roof :fire:"
    posts = (
        encode_lines(
            build_numbered_tweet(1, markup_text),
            build_numbered_tweet(2, markup_text),
            build_numbered_tweet(3),
        )
        + "{broken\n"
    )
    stdout = run_tocsin("replay", "-", "--out", "my demo", input=posts, cwd=tmp_path).stdout
    assert stdout.startswith("Read: posts 3, deleted 0, skipped 0, rejected 1. New: 3. In the archive: 3.\n")
    assert stdout.count("2  [bold]trapped[/bold]") == stdout.count(":fire:") == 1
    assert "\x1b" not in stdout
    assert stdout.endswith("tocsin board --archive 'my demo'\n")


def test_an_urgent_story_is_listed_with_its_actionable_type(tmp_path):
    post = build_triage(1, types=("Weather", "SearchAndRescue"), priority=0.9, actionable=True)
    with Archive(str(tmp_path)) as archive:
        archive.write_batch([post])
    stdout = run_tocsin("replay", "-", "--out", tmp_path, input=encode_lines(build_deletion_notice(0))).stdout
    assert [line.split()[:2] for line in stdout.splitlines() if line[:1].isdigit()] == [
        ["0.90", "SearchAndRescue"]
    ]


@pytest.mark.slow
def test_a_dead_letter_is_written_once_and_an_unreadable_file_fails_only_at_the_end(tmp_path):
    (tmp_path / "bad.jsonl").write_text("{broken\n")
    for _ in range(2):
        result = run_tocsin("replay", tmp_path / "bad.jsonl", SAMPLE, "--out", tmp_path / "out")
        assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    (letter,) = parse_json_lines((tmp_path / "out" / "dead.jsonl").read_text())
    assert (letter["raw"].strip(), letter["position"]) == ("{broken", f"{tmp_path / 'bad.jsonl'}:1")
    assert len(read_archived_records(tmp_path / "out")) > 150


@pytest.mark.slow
def test_deleted_edited_and_scrubbed_data_is_permanently_erased_from_every_file(tmp_path):
    deleted_tweets = [
        build_numbered_tweet(index, f"retracted {index} " + "word " * (index % 40))
        for index in range(0, 300, 2)
    ]
    posts = encode_lines(
        *(
            post
            for pair in zip(deleted_tweets, map(build_numbered_tweet, range(1, 300, 2)), strict=True)
            for post in pair
        ),
        build_numbered_tweet(300, retweeted_status=deleted_tweets[0]),
        build_numbered_tweet(301, coordinates=POINT, place={"full_name": "Withheld Farm"}),
        build_mastodon_status(content="a misspelt call"),
    )
    run_replay(tmp_path, input=posts)
    erased_texts = "retracted", "Withheld", "withheld", "misspelt"
    assert all(is_in_any_file(tmp_path, text) for text in erased_texts)
    scrub = {"scrub_geo": {"user_id_str": "7", "up_to_status_id_str": str(FIRST_ID + 301)}}
    edit = build_mastodon_status(content="a corrected call", edited_at="2024-02-06T11:00:00Z")
    notices = encode_lines(*map(build_deletion_notice, range(0, 300, 2)), scrub, edit)
    assert run_replay(tmp_path, input=notices) == {
        "posts": 1,
        "new": 0,
        "deleted": 150,
        "skipped": 1,
        "rejected": 0,
    }
    assert not any(is_in_any_file(tmp_path, text) for text in erased_texts)
    assert run_replay(tmp_path, input=posts)["new"] == 0
    assert not any(is_in_any_file(tmp_path, text) for text in erased_texts)
    assert len(read_archived_records(tmp_path)) == 152
    assert_files_match_the_archive(tmp_path)


@pytest.mark.slow
def test_a_pipe_is_processed_line_by_line_and_sigint_exits_0(tmp_path):
    def is_in_output_files(text):
        return text.encode() in b"".join(read_output_files(tmp_path).values())

    with start_piped_replay(tmp_path) as process:
        process.stdin.write(encode_lines(build_numbered_tweet(1, "retracted"), build_numbered_tweet(2)))
        wait_until(lambda: is_in_output_files("retracted") and is_in_output_files("house 2"), "the posts")
        process.stdin.write(encode_lines(build_deletion_notice(1)))
        wait_until(lambda: not is_in_any_file(tmp_path, "retracted"), "the deletion")
        process.send_signal(signal.SIGINT)
        assert (process.wait(120), process.stderr.read()) == (0, "")
        assert json.loads(process.stdout.read())["deleted"] == 1
    assert len(read_archived_records(tmp_path)) == 1
    assert_files_match_the_archive(tmp_path)


@pytest.mark.slow
def test_running_again_after_a_kill_completes_the_files(tmp_path):
    posts = list(map(build_numbered_tweet, range(60)))
    with start_piped_replay(tmp_path) as process:
        process.stdin.write(encode_lines(*posts[:40]))
        wait_until(lambda: b"house 39" in b"".join(read_output_files(tmp_path).values()), "the posts")
    # Simulate the worst result of a kill: archived posts missing from a file, and a partial line.
    largest_path = max((tmp_path / "topics").iterdir(), key=lambda path: path.stat().st_size)
    os.truncate(largest_path, largest_path.stat().st_size // 2 - 9)
    assert run_replay(tmp_path, input=encode_lines(*posts))["new"] == 20
    assert_files_match_the_archive(tmp_path)


@pytest.mark.slow
def test_sigterm_while_waiting_for_the_lock_prints_one_line(tmp_path):
    with FileLock(tmp_path / ".lock"), start_piped_replay(tmp_path) as process:
        assert "Another process" in process.stderr.readline()
        process.terminate()
        assert process.wait(120) == 1
        assert "held the lock" in process.stderr.read()
    assert not (tmp_path / "archive.db").exists()


@pytest.mark.slow
def test_notices_posts_and_a_purge_are_written_beside_a_running_replay(tmp_path):
    with start_piped_replay(tmp_path) as running:
        running.stdin.write(encode_lines(*map(build_numbered_tweet, range(1, 4))))
        wait_until(lambda: b"house 3" in b"".join(read_output_files(tmp_path).values()), "the posts")
        notices = encode_lines(build_deletion_notice(1), build_numbered_tweet(4))
        assert run_replay(tmp_path, input=notices)["new"] == 1
        assert run_tocsin("purge", "--archive", tmp_path, "--key", f"x:{FIRST_ID + 2}").returncode == 0
        assert not is_in_any_file(tmp_path, "house 1") and not is_in_any_file(tmp_path, "house 2")
        stdout, _ = running.communicate(encode_lines(*map(build_numbered_tweet, range(1, 6))), 120)
    assert (json.loads(stdout)["new"], len(read_archived_records(tmp_path))) == (4, 3)
    assert_files_match_the_archive(tmp_path)


def test_a_directory_with_files_of_the_same_names_is_refused(tmp_path):
    (tmp_path / "dead.jsonl").write_text("notes")
    result = run_tocsin("replay", SAMPLE, "--out", tmp_path)
    assert (result.returncode, "Choose another --out" in result.stderr) == (1, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["notes"]


@pytest.mark.parametrize("full_target", ["archive", "topic files"])
@pytest.mark.slow
def test_a_full_disk_prints_one_line_and_loses_no_post(tmp_path, full_target):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))

    if full_target == "topic files":
        run_replay(tmp_path, SAMPLE)
        (tmp_path / "topics" / ".other.draft").symlink_to("/dev/full")
    result = run_tocsin(
        "replay", SAMPLE, "--out", tmp_path, preexec_fn=limit_file_size if full_target == "archive" else None
    )
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "disk is full" in result.stderr
    assert run_replay(tmp_path, SAMPLE)["posts"] == len(read_archived_records(tmp_path))
    assert_files_match_the_archive(tmp_path)


def test_surges_are_the_same_in_any_order_and_on_both_databases(tmp_path, postgres):
    run_replay(tmp_path / "a", SAMPLE)
    reversed_input = "\n".join(SAMPLE.read_text(encoding="utf-8").split("\n")[::-1])
    run_replay(tmp_path / "b", "-", "--archive", postgres, input=reversed_input)
    assert (
        read_output_files(tmp_path / "a")["surges.jsonl"]
        == read_output_files(tmp_path / "b")["surges.jsonl"]
        != b""
    )
    assert not (tmp_path / "b" / "archive.db").exists()


def test_archive_and_kafka_are_not_read_from_the_environment(tmp_path, postgres, kafka):
    production = {"TOCSIN_ARCHIVE": postgres, "TOCSIN_KAFKA": kafka, "TOCSIN_SCHEMA": "triage"}
    environment = os.environ | production | {"TOCSIN_OUT": str(tmp_path), "TOCSIN_JSON": "1"}
    result = run_tocsin("replay", "-", input=encode_lines(build_numbered_tweet(1)), env=environment)
    assert json.loads(result.stdout)["new"] == len(read_archived_records(tmp_path)) == 1


@pytest.mark.parametrize(
    ("arguments", "exit_code", "expected_message"),
    [
        ([SAMPLE], 2, "--out DIR"),
        ([SAMPLE, "--out", "out", "--speed", "0"], 2, "greater than 0, got 0"),
        (["missing.jsonl", "--out", "out"], 1, "no file missing.jsonl"),
        ([SAMPLE, "--out", SAMPLE], 1, "Choose another --out"),
    ],
)
def test_an_invalid_call_prints_one_line_and_creates_no_file(
    tmp_path, arguments, exit_code, expected_message
):
    result = run_tocsin("replay", *arguments, cwd=tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (exit_code, 1)
    assert expected_message in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads peak memory from /proc")
@pytest.mark.slow
def test_memory_does_not_grow_with_the_input(tmp_path):
    def measure_peak_memory_after(numbers):
        process.stdin.writelines(
            encode_lines(build_numbered_tweet(index, f"water in house {index % 99}")) for index in numbers
        )
        last_key = f"x:{FIRST_ID + numbers[-1]}"
        with closing(sqlite3.connect(tmp_path / "archive.db")) as database:
            wait_until(
                lambda: database.execute("SELECT 1 FROM posts WHERE key = ?", [last_key]).fetchall(), last_key
            )
        return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0])

    with start_piped_replay(tmp_path) as process:
        early_peak, late_peak = (
            measure_peak_memory_after(range(8000)),
            measure_peak_memory_after(range(8000, 40_000)),
        )
    assert late_peak < early_peak * 1.1
