from tests.support.archives import build_triage
from tocsin.archive.filters import Filters
from tocsin.board.surges import SurgeCache
from tocsin.stream.surges import find_surges


def test_current_surges_match_a_scan_of_the_whole_archive(archive):
    bursts = [("old", 0, 2), ("old", 100, 9), ("old", 1000, 9), ("new", 995, 9)]
    bursts += [("new", -100_000, 3), ("new", 500, 1)]  # backdated
    posts = [(event, minute) for event, minute, post_count in bursts for _ in range(post_count)]
    archive.write_batch(
        [build_triage(id, event=event, minute=minute) for id, (event, minute) in enumerate(posts)]
    )
    past_surge, current_surge = find_surges(archive.iter_observations())
    cache = SurgeCache(archive)
    assert cache.get_surges(Filters()) == [current_surge]
    assert cache.get_surges(Filters.from_values({"until": "2020-02-17T08:00"})) == [past_surge]
    assert cache.get_surges(Filters.from_values({"event": "new"})) == []
