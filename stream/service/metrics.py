"""All Prometheus metrics. docs/operate.md lists them."""

from prometheus_client import Counter, Gauge, Histogram

_DURATION_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)

POSTS = Counter("tocsin_posts", "Posts published, by their first intent.", ["intent"])
DELETIONS = Counter("tocsin_deletions", "Deletions applied.")
DEAD_LETTERS = Counter("tocsin_dead_letters", "Dead letters published.", ["reason"])
LOST_OFFSETS = Counter("tocsin_lost_offsets", "Input offsets that retention removed before they were read.")
REWINDS = Counter("tocsin_rewinds", "Seeks to the committed offsets, after a rebalance or a failure.")
LAG = Gauge(
    "tocsin_lag", "Input offsets not yet committed, in this worker's partitions.", ["topic", "partition"]
)
OUTAGE = Gauge("tocsin_outage", "1 while a service is unavailable.", ["service"])
STALLED_SECONDS = Gauge(
    "tocsin_stalled_seconds", "Age of the oldest running step, or time with input and no commit."
)
PENDING = Gauge("tocsin_pending_posts", "Posts whose tombstones or replacements are queued in the archive.")
BATCH_SIZE = Histogram("tocsin_batch_size", "Records in a commit.", buckets=(1, 4, 16, 64, 256, 1024))
STEP_SECONDS = Histogram(
    "tocsin_step_seconds", "Time that a batch spends in a step.", ["step"], buckets=_DURATION_BUCKETS
)
LATENCY_SECONDS = Histogram(
    "tocsin_latency_seconds", "From an input message's timestamp to its commit.", buckets=_DURATION_BUCKETS
)

SURGES = Counter("tocsin_surges", "Surge alerts published.", ["type"])
SURGE_POSTS = Counter(
    "tocsin_surge_posts", "Posts read by the surge app: counted, late, undated or unreadable.", ["fate"]
)
