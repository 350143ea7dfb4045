import gzip
import json
import os
import resource
import signal
import subprocess
from subprocess import PIPE

import pytest

from tests.support.commands import SAMPLE, TOCSIN, parse_json_lines, run_tocsin
from tests.support.layouts import ID, OLDER_ID, build_tweet

TWEET_LINE = json.dumps(build_tweet()) + "\n"


def test_one_line_per_post_in_input_order():
    result = run_tocsin("classify", SAMPLE)
    assert (result.returncode, result.stderr) == (0, "")
    tweets = parse_json_lines(SAMPLE.read_text(encoding="utf-8"))
    assert [post["id"] for post in parse_json_lines(result.stdout)] == [tweet["id_str"] for tweet in tweets]
    assert all(tweet["invented"] for tweet in tweets)


def test_the_text_option_is_never_parsed_as_json():
    text = '{"help": "we are trapped"}\n@fire'
    (post,) = parse_json_lines(run_tocsin("classify", "--text", text, "--explain", "--event", "flood").stdout)
    assert (post["source"], post["text"], post["event"]) == ("text", text, "flood")
    assert set(post["evidence"]) == set(post["types"]) != set()


def test_an_invalid_record_is_reported_and_the_others_are_scored():
    result = run_tocsin("classify", input=TWEET_LINE + TWEET_LINE[:40] + "\n" + TWEET_LINE)
    assert (result.returncode, len(parse_json_lines(result.stdout))) == (0, 2)
    assert "stdin:2: the record is not valid JSON" in result.stderr
    assert "posts 2, deleted 0, skipped 0, rejected 1" in result.stderr


def test_warnings_are_limited_and_all_rejections_are_counted():
    result = run_tocsin("classify", input=TWEET_LINE + "{broken\n" * 600)
    assert result.stderr.count("tocsin: rejected ") == 20
    assert result.stderr.endswith("rejected 600\n")


def test_classify_does_not_import_the_service_libraries():
    result = run_tocsin("classify", "--text", "help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "tocsin.stream.pipeline" in modules
    assert not modules & {"structlog", "tenacity", "kafka", "prometheus_client", "sqlalchemy"}


@pytest.mark.parametrize(
    ("arguments", "exit_code", "expected_message"),
    [
        (["missing.jsonl"], 1, "there is no file missing.jsonl"),
        (["."], 1, "is a directory"),
        (["empty.csv"], 1, "it holds no records"),
        (["columns.csv"], 1, "--text-column"),
        (["columns.csv", "--encoding", "hex"], 1, "is no encoding"),
        (["empty.csv", "--text", "a"], 2, "not both"),
    ],
)
def test_an_invalid_call_prints_one_line(tmp_path, arguments, exit_code, expected_message):
    (tmp_path / "empty.csv").touch()
    (tmp_path / "columns.csv").write_text("a,b\n1,2\n")
    result = run_tocsin("classify", *arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (exit_code, "", 1)
    assert expected_message in result.stderr


@pytest.mark.parametrize("line", [TWEET_LINE, "on the roof\n"], ids=["json", "text"])
def test_each_line_is_scored_as_it_arrives_and_sigint_exits_0(line):
    with subprocess.Popen([TOCSIN, "classify"], stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True) as process:
        for chunk in (line, line + line[:5]):
            process.stdin.write(chunk)
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["text"] == "on the roof"
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stdout.read(), process.stderr.read()) == (0, "", "")


def test_a_closed_output_pipe_exits_0():
    with subprocess.Popen([TOCSIN, "classify", *[SAMPLE] * 20], stdout=PIPE, stderr=PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(120), process.stderr.read()) == (0, b"")


@pytest.mark.slow
def test_a_1_gb_line_and_deep_nesting_are_rejected_within_a_1_gb_memory_limit(tmp_path):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    # Gzip members can be concatenated, so the line takes only 1 MB on disk.
    long_record = (
        gzip.compress(TWEET_LINE.encode() + b'{"id":"1","text":"') + gzip.compress(b"a" * (1 << 20)) * 1024
    )
    nested_records = '"}\n' + '{"a":' * 100_000 + "1" + "}" * 100_000 + "\n" + "[" * 100_000 + "\n"
    (tmp_path / "oversize.gz").write_bytes(
        long_record + gzip.compress((nested_records + json.dumps(build_tweet(OLDER_ID))).encode())
    )
    result = run_tocsin("classify", tmp_path / "oversize.gz", "--device", "cpu", preexec_fn=limit_memory)
    assert [post["id"] for post in parse_json_lines(result.stdout)] == [ID, OLDER_ID]
    assert ":2: the record is larger than 8 MiB" in result.stderr
    assert ":3: the record is nested more than 1,024 deep" in result.stderr
    assert "posts 2, deleted 0, skipped 0, rejected 3" in result.stderr
