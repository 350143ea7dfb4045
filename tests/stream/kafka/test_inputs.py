"""Colliding ids and compliance events, from files to the archive: embedded, and through a worker."""

import json

from tests.stream.kafka.helpers import run_replay
from tests.support import layouts
from tests.support.archives import run_sql
from tocsin.ingest.files import ReadOptions, read_records

USER_ID = "1229269797376090000"
QUERY = "SELECT key, text FROM posts"


def build_status(server, id, text, **fields):
    return layouts.build_mastodon_status(id, text, url=f"https://{server}.example/{id}", **fields)


def build_tweet(id, text, author_id, **fields):
    return layouts.build_tweet(id, text, user={"id_str": author_id}, **fields)


def write_inputs(directory):
    """Each post that must be absent from the archive has the text `removed`."""

    def write_file(name, content):
        text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
        (directory / name).write_text(text, encoding="utf-8")
        return directory / name

    rows = [write_file(f"{lat}.csv", f"id,text,lat,lon\n1,row,{lat},-31.4\n") for lat in (44, 45, 46)]
    (deleted_row,) = read_records(rows[:1], ReadOptions())
    statuses = [
        build_status("b", "1", "removed"),
        build_status("b", "2", "", reblog=build_status("b", "1", "removed")),
        {"event": "delete", "payload": "1"},
        build_status("b", "3", "removed", visibility="direct"),
        build_status("b", "4", "removed"),
        {"event": "status.update", "payload": build_status("b", "4", "removed", visibility="private")},
        build_status("b", "水" * 512, "removed"),
        {"event": "delete", "payload": "水" * 512},
    ]
    events = [
        build_tweet("1", "removed", "7"),
        build_tweet("2", "removed", "8", retweeted_status=build_tweet("9", "removed", "7")),
        build_tweet("3", "removed", USER_ID),
        build_tweet("4", "removed", "8"),
        layouts.build_compliance_event("user_protect", user={"id": "7"}),
        layouts.build_batch_result(USER_ID, "suspended"),
        layouts.build_compliance_event("drop", tweet={"id": "4"}),
        build_tweet("5", "tweet", "8"),
        layouts.build_jetstream_event(text="removed"),
        layouts.build_jetstream_account_event(active=False, status="deleted"),
        {"deletion": {"key": deleted_row.key}},
    ]
    return [
        *rows,
        write_file("lines.txt", "line\nline\n"),
        write_file("a.jsonl", [build_status("a", "1", "status")]),
        write_file("b.jsonl", statuses),
        write_file("events.jsonl", events),
    ]


def test_distinct_posts_are_kept_and_withdrawn_posts_are_removed(harness, tmp_path):
    paths, output_directory = write_inputs(tmp_path), tmp_path / "out"
    harness.start_worker()
    run_replay(*paths, "--out", output_directory)
    posts = sorted(run_sql(str(output_directory), QUERY))
    assert sorted(text for _, text in posts) == ["line", "line", "row", "row", "status", "tweet"]

    renamed_paths = [path.rename(path.with_stem(f"{path.stem}-copy")) for path in paths]
    assert json.loads(run_replay(*renamed_paths, "--out", output_directory, "--json"))["new"] == 0

    run_replay(*renamed_paths, "--kafka", harness.servers, "--prefix", harness.prefix)
    harness.wait_for_zero_lag()
    assert sorted(harness.execute_sql(QUERY)) == posts
    assert harness.read_records("dead") == []
