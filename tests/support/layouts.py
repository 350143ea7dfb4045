"""Invented records in each platform's layout."""

import json

from tocsin.ingest.parser import parse_message

ID, OLDER_ID = "1229269797376096687", "1229269531431328295"
ID_TIME = "2020-02-17T05:02:13Z"
EVENT_TIME = "2025-01-24T07:41:20Z"
DID = "did:plc:ostrelostrelostrelostrel"
URI = f"at://{DID}/app.bsky.feed.post/3k2a"


def build_tweet(id=ID, text="on the roof", **fields):
    user = {"id": 7, "id_str": "7", "screen_name": "yarrow"}
    created_at = "Mon Feb 17 06:02:13 +0100 2020"
    return {"id": float(id), "id_str": id, "text": text, "created_at": created_at, "user": user} | fields


def build_x_v2_post(id=ID, text="on the roof", **fields):
    return {"id": id, "text": text, "author_id": "7", "edit_history_tweet_ids": [id]} | fields


def build_jetstream_event(operation="create", collection="app.bsky.feed.post", **record):
    record = {"text": "on the roof", "createdAt": "2025-01-24T08:41:18.2+01:00", "langs": ["en"]} | record
    commit = {"operation": operation, "collection": collection, "rkey": "3k2a", "record": record}
    return {"did": DID, "time_us": 1737704480000001, "kind": "commit", "commit": commit}


def build_mastodon_status(id="1118", content="<p>on the roof</p>", **fields):
    account = {"id": "7", "username": "yarrow", "acct": "yarrow@example.org"}
    return {"id": id, "content": content, "created_at": "2024-02-06T10:22:31.1Z", "account": account} | fields


def build_trecis_item(id=ID, text="on the roof"):
    return {"identifier": id, "text": "?", "metadata": {"srcjson": json.dumps(build_tweet(id, text))}}


def parse_layout(record, event=None):
    return parse_message(json.dumps(record).encode(), "test:1", event)


def expect_post(**fields):
    return [{"is": "Post", "key": f"x:{ID}", "text": "on the roof"} | fields]


def build_compliance_event(kind, **fields):
    return {"data": {kind: fields | {"event_at": EVENT_TIME}}}


def build_batch_result(id=ID, reason="deleted", **fields):
    return {"id": id, "action": "delete", "created_at": ID_TIME, "reason": reason} | fields


def build_jetstream_account_event(**account):
    return {"did": DID, "time_us": 1737704480000000, "kind": "account", "account": {"did": DID} | account}


def build_jetstream_v2_frame(kind, **fields):
    payload = {"$type": f"network.bsky.jetstream.subscribeEvents#{kind}", "seq": 1, "did": DID}
    return {"$type": "message", "payload": payload | {"time": EVENT_TIME} | fields}


def expect_deletion(key=f"x:{ID}", **fields):
    return [{"is": "Deletion", "key": key, "reversible": False, "may_be_account": False} | fields]


def expect_account_deletion(source="x", author_id="7", **fields):
    return [{"is": "AccountDeletion", "source": source, "author_id": author_id, "resync": False} | fields]


def expect_dead_letter(reason):
    return [{"is": "DeadLetter", "reason": reason}]


SKIPPED = [{"is": "Skip"}]
SCRUBBED = [{"is": "GeoScrub", "author_id": "7", "up_to_id": ID}]
POINT = {"type": "Point", "coordinates": [-31.4, 44.2]}
COORDINATES = {"lon": -31.4, "lat": 44.2}
USERS = [{"id": "8", "username": "other"}, {"id": "7", "username": "yarrow"}]
RETWEETED = [{"type": "quoted", "id": "1"}, {"type": "retweeted", "id": OLDER_ID}]

# name: (record, expected results)
CASES = {
    "v1": (
        build_tweet(),
        expect_post(created_at=ID_TIME, author_id="7", url=f"https://x.com/yarrow/status/{ID}"),
    ),
    "v1 before snowflakes": (build_tweet("20"), expect_post(key="x:20", created_at=ID_TIME)),
    "v1 extended": (build_tweet(text="on…", extended_tweet={"full_text": "on the roof"}), expect_post()),
    "v1 retweet": (
        build_tweet(
            text="RT @a: on…",
            retweeted_status=build_tweet(OLDER_ID, None, full_text="on the roof", coordinates=POINT),
        ),
        expect_post(repost_of=OLDER_ID, repost_of_author_id="7", lon=None),
    ),
    "v1 retweet of a post with a place": (
        build_tweet(retweeted_status=build_tweet(OLDER_ID, place={"full_name": "Ostrel"})),
        expect_post(repost_of_has_place=True, place=None),
    ),
    "v1 quote": (build_tweet(quoted_status=build_tweet(OLDER_ID, "another")), expect_post(repost_of=None)),
    "v1 coordinates": (
        build_tweet(coordinates=POINT, place={"full_name": "Ostrel"}),
        expect_post(**COORDINATES, place="Ostrel"),
    ),
    "v1 geo": (build_tweet(geo={"coordinates": [44.2, -31.4]}), expect_post(**COORDINATES)),
    "v1 edit": (
        build_tweet(edit_history={"edit_tweet_ids": [OLDER_ID, ID]}),
        expect_post(replaces=[f"x:{OLDER_ID}"]),
    ),
    "v1 with invalid optional fields": (
        build_tweet(user=[], created_at="soon", coordinates={"coordinates": [999, "x"]}, lang={}),
        expect_post(created_at=ID_TIME, author=None, lon=None, lang=None),
    ),
    "v1 rounded id": (build_tweet(id_str=None), expect_dead_letter("bad_id")),
    "v1 delete": ({"delete": {"status": {"id": 1, "id_str": ID}}}, expect_deletion()),
    "v1 deleted message": ({"delete": {"direct_message": {"id_str": ID}}}, SKIPPED),
    "v1 scrub_geo": ({"scrub_geo": {"user_id": 7, "up_to_status_id": int(ID)}}, SCRUBBED),
    "v1 limit": ({"limit": {"track": 4}}, SKIPPED),
    "v1 search page": ({"statuses": [build_tweet()], "search_metadata": {"count": 1}}, expect_post()),
    "archive": (
        {"tweet": {"id_str": ID, "full_text": "on the roof"}},
        expect_post(created_at=ID_TIME, author=None),
    ),
    "archive, deleted": (
        {"tweet": build_tweet(deleted_at="Mon Feb 17 07:00:00 +0000 2020")},
        expect_deletion(),
    ),
    "v2 frame": (
        {
            "data": build_x_v2_post(geo={"place_id": "p", "coordinates": POINT}),
            "includes": {"users": USERS, "places": [{"id": "p", "full_name": "Ostrel"}]},
        },
        expect_post(author="yarrow", place="Ostrel", **COORDINATES),
    ),
    "v2 page with an invalid item": (
        {
            "data": [build_x_v2_post(), {"id": OLDER_ID}, build_x_v2_post(OLDER_ID)],
            "errors": [{"title": "Not Found Error"}],
        },
        expect_post() + expect_dead_letter("no_text") + expect_post(key=f"x:{OLDER_ID}"),
    ),
    "v2 empty page": ({"meta": {"result_count": 0}}, SKIPPED),
    "v2 long retweet": (
        {
            "data": build_x_v2_post(text="RT…", referenced_posts=RETWEETED),
            "includes": {"posts": [build_x_v2_post(OLDER_ID, "on…", note_post={"text": "on the roof"})]},
        },
        expect_post(repost_of=OLDER_ID, repost_of_author_id="7"),
    ),
    "v2 retweet without includes": (
        {"data": build_x_v2_post(referenced_tweets=RETWEETED)},
        expect_post(repost_of=OLDER_ID),
    ),
    "v2 edit": (
        {"data": build_x_v2_post(edit_history_tweet_ids=[OLDER_ID, ID])},
        expect_post(replaces=[f"x:{OLDER_ID}"]),
    ),
    "v2 older version": (
        {"data": build_x_v2_post(edit_history_tweet_ids=[ID, "1229269797376099999"])},
        expect_post(replaces=[]),
    ),
    "v2 delete": ({"data": {"delete": {"tweet": {"id": ID}}}}, expect_deletion()),
    "v2 scrub_geo": ({"data": {"scrub_geo": {"user": {"id": "7"}, "up_to_tweet_id": ID}}}, SCRUBBED),
    "v2 errors": ({"errors": [{"title": "operational-disconnect"}]}, SKIPPED),
    "twarc2": (
        build_x_v2_post(
            text="RT…", author=USERS[1], referenced_tweets=[build_x_v2_post(OLDER_ID, type="retweeted")]
        ),
        expect_post(author="yarrow", repost_of=OLDER_ID),
    ),
    "twitter4j": (
        {
            "id": int(ID),
            "id_str": ID,  # as TREC-IS adds it
            "text": "on the roof",
            "createdAt": "Feb 17, 2020 7:02:13 AM",
            "user": {"screenName": "yarrow"},
            "geoLocation": {"longitude": -31.4, "latitude": 44.2},
        },
        expect_post(created_at=ID_TIME, author="yarrow", **COORDINATES),
    ),
    "trecis": (
        {"allProperties": {"text": "?", "srcjson": json.dumps(build_tweet())}, "topic": "flood"},
        expect_post(event="flood", author="yarrow"),
    ),
    "trecis, truncated srcjson": (
        {
            "allProperties": {
                "docno": ID,
                "text": "on the roof",
                "srcjson": '{"id":',
                "user.screen_name": "yarrow",
                "coordinates.coordinates": "[-31.4,44.2]",
            }
        },
        expect_post(created_at=ID_TIME, author="yarrow", **COORDINATES),
    ),
    "trecis event list": ({"flood": [build_trecis_item()]}, expect_post(event="flood")),
    "bluesky": (
        build_jetstream_event(),
        expect_post(
            key=f"bluesky:{URI}",
            created_at="2025-01-24T07:41:18Z",
            edited_at=None,
            lang="en",
            url=f"https://bsky.app/profile/{DID}/post/3k2a",
        ),
    ),
    "bluesky edit, dated in the future": (
        build_jetstream_event("update", createdAt="2099-01-01T00:00:00Z"),
        expect_post(
            key=f"bluesky:{URI}", created_at="2025-01-24T07:41:20Z", edited_at="2025-01-24T07:41:20.000001Z"
        ),
    ),
    "bluesky delete": (build_jetstream_event("delete"), expect_deletion(f"bluesky:{URI}")),
    "bluesky unlike": (build_jetstream_event("delete", "app.bsky.feed.like"), SKIPPED),
    "bluesky search": (
        {"posts": [{"uri": URI, "author": {"handle": "y.example.org"}, "record": {"text": "on the roof"}}]},
        expect_post(key=f"bluesky:{URI}", author="y.example.org"),
    ),
    "mastodon": (
        build_mastodon_status(
            content='<p>a &lt;b&gt;<br>c</p><p><a href="x">#<span>d</span></a></p>', url="javascript:x"
        ),
        expect_post(key="mastodon:1118", text="a <b>\nc\n\n#d", author="yarrow@example.org", url=None),
    ),
    "mastodon boost": (
        build_mastodon_status(content="", reblog=build_mastodon_status("9")),
        expect_post(key="mastodon:1118", repost_of="9"),
    ),
    "mastodon edit": (
        {
            "event": "status.update",
            "payload": json.dumps(build_mastodon_status(edited_at="2024-02-06T11:00:00Z")),
        },
        expect_post(key="mastodon:1118", edited_at="2024-02-06T11:00:00Z", event=None),
    ),
    "mastodon delete": ({"event": "delete", "payload": "1118"}, expect_deletion("mastodon:1118")),
    "mastodon notice": ({"stream": ["user"], "event": "filters_changed"}, SKIPPED),
    "flat": ({"id": int(ID), "text": "on the\0 roof"}, expect_post(created_at=ID_TIME)),
    "flat, other names": (
        {"Tweet ID": ID, "fullText": "on the roof", "event": "flood"},
        expect_post(event="flood"),
    ),
    "flat, with a point": (
        {"id": ID, "text": "on the roof", "author_id": "7", **COORDINATES},
        expect_post(**COORDINATES),
    ),
    "flat, lone surrogate": (
        {"id": ID, "text": "ok \ud83d", "n": float("nan")},
        expect_post(text="ok \ufffd"),
    ),
    "flat, empty text": ({"id": ID, "text": ""}, expect_post(text="")),
    "flat, no id": ({"text": "on the roof"}, [{"is": "Post", "source": "text", "text": "on the roof"}]),
    "flat, id 0": ({"id": 0, "text": "on the roof"}, [{"is": "Post", "source": "text", "id": "0"}]),
    "flat, object as id": ({"id": {"n": 1}, "text": "on the roof"}, expect_dead_letter("no_id")),
    "error response": ({"error": "ConsumerTooSlow", "message": "closing"}, expect_dead_letter("no_id")),
    "flat, no text": ({"id": ID}, expect_dead_letter("no_text")),
    "flat, text too long": ({"id": ID, "text": "a" * 50_001}, expect_dead_letter("text_too_long")),
    "flat, id too long": ({"id": "1" * 513, "text": "a"}, expect_dead_letter("bad_id")),
    "a post without its text is not a deletion": (
        {"key": f"x:{ID}", "source": "x", "id": ID},
        expect_dead_letter("no_text"),
    ),
    "not an object": (42, expect_dead_letter("unknown_shape")),
}

V2_COMMIT = {"collection": "app.bsky.feed.post", "rkey": "3k2a"}
ROW_KEY = "text:1:0123456789abcdef~fedcba9876543210"
for kind in "user_delete", "user_protect", "user_suspend", "user_withheld":
    CASES[f"v1 {kind}"] = {kind: {"id": 7}}, expect_account_deletion(at=None)
    CASES[f"v2 {kind}"] = (
        build_compliance_event(kind, user={"id": "7"}),
        expect_account_deletion(at=EVENT_TIME),
    )
for kind in "user_undelete", "user_unprotect", "user_unsuspend":
    CASES[f"v2 {kind}"] = (
        build_compliance_event(kind, user={"id": "7"}),
        [{"is": "AccountRestoration", "author_id": "7", "at": EVENT_TIME}],
    )
for kind in "drop", "withheld":
    CASES[f"v2 {kind}"] = build_compliance_event(kind, tweet={"id": ID}), expect_deletion(reversible=True)
for status in "deleted", "takendown", "suspended", "deactivated", None:
    CASES[f"bluesky account {status}"] = (
        build_jetstream_account_event(active=False, status=status),
        expect_account_deletion("bluesky", DID, at=EVENT_TIME),
    )
for status in "desynchronized", "throttled":
    CASES[f"bluesky account {status}"] = build_jetstream_account_event(active=False, status=status), SKIPPED
for visibility in "private", "direct":
    status = build_mastodon_status(visibility=visibility)
    CASES[f"mastodon {visibility}"] = status, SKIPPED
    CASES[f"mastodon {visibility}, boosted"] = build_mastodon_status("9", reblog=status), SKIPPED
    CASES[f"mastodon {visibility} boost"] = status | {"reblog": build_mastodon_status("9")}, SKIPPED
    CASES[f"mastodon edit to {visibility}"] = (
        {"event": "status.update", "payload": json.dumps(status)},
        expect_deletion("mastodon:1118"),
    )
CASES |= {
    "mastodon unlisted": (build_mastodon_status(visibility="unlisted"), expect_post(key="mastodon:1118")),
    "mastodon private, flat": (
        {"id": "1", "text": "a", "source": "mastodon", "visibility": "direct"},
        SKIPPED,
    ),
    "v1 status_withheld": (
        {"status_withheld": {"id": int(ID), "user_id": 7}},
        expect_deletion(reversible=True),
    ),
    "v2 undrop": (
        build_compliance_event("undrop", post={"id": ID}),
        [{"is": "Restoration", "key": f"x:{ID}"}],
    ),
    "v2 tweet_edit": (
        build_compliance_event("tweet_edit", tweet={"id": ID}, edit_tweet_ids=["1", OLDER_ID, ID]),
        expect_deletion("x:1") + expect_deletion(f"x:{OLDER_ID}"),
    ),
    "v2 profile change": (build_compliance_event("user_profile_modification", user={"id": "7"}), SKIPPED),
    "batch result, post or account": (build_batch_result(), expect_deletion(may_be_account=True)),
    "batch result, account": (build_batch_result("7", "suspended"), expect_account_deletion()),
    "batch scrub_geo": (build_batch_result(reason="scrub_geo"), [{"is": "PostGeoScrub", "key": f"x:{ID}"}]),
    "batch scrub_geo, users job": (
        build_batch_result("7", "scrub_geo", tweet_id=ID),
        [{"is": "PostGeoScrub", "key": f"x:{ID}"}],
    ),
    "bluesky account active": (
        build_jetstream_account_event(active=True),
        [{"is": "AccountRestoration", "author_id": DID}],
    ),
    "bluesky v2 post": (
        build_jetstream_v2_frame("commit", operation="create", record={"text": "on the roof"}, **V2_COMMIT),
        expect_post(key=f"bluesky:{URI}", author_id=DID, created_at=EVENT_TIME),
    ),
    "bluesky v2 delete": (
        build_jetstream_v2_frame("commit", operation="delete", **V2_COMMIT),
        expect_deletion(f"bluesky:{URI}"),
    ),
    "bluesky v2 account": (
        build_jetstream_v2_frame("account", account={"did": DID, "active": False, "status": "deleted"}),
        expect_account_deletion("bluesky", DID, at=EVENT_TIME),
    ),
    "bluesky v2 sync": (
        build_jetstream_v2_frame("sync"),
        expect_account_deletion("bluesky", DID, resync=True),
    ),
    "bluesky v2 identity": (build_jetstream_v2_frame("identity"), SKIPPED),
    "bluesky, flat": ({"id": URI, "text": "on the roof"}, expect_post(key=f"bluesky:{URI}", author_id=DID)),
    "deletion of a row": (
        {"deletion": {"key": ROW_KEY, "source": "text", "id": "1"}},
        expect_deletion(ROW_KEY),
    ),
    "deletion by key alone": ({"deletion": {"key": ROW_KEY}}, expect_deletion(ROW_KEY, source="text")),
    "deletion by id alone": ({"deletion": {"source": "x", "id": ID}}, expect_deletion()),
    "deletion by row number": ({"deletion": {"source": "text", "id": "1"}}, expect_dead_letter("no_id")),
    "deletion, invalid key": ({"deletion": {"key": ID}}, expect_dead_letter("bad_id")),
    "deletion, longest id": (
        {"deletion": {"key": f"mastodon:{'水' * 512}~0123456789abcdef"}},
        expect_deletion(f"mastodon:{'水' * 512}~0123456789abcdef", id="水" * 512),
    ),
}
