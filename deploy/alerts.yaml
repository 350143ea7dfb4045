# Prometheus rules over the metrics of `tocsin worker` and `tocsin surge`.
groups:
  - name: tocsin
    rules:
      - alert: TocsinLagging
        expr: sum by (job, topic) (tocsin_lag) > 5000
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Posts in {{ $labels.topic }} are not being consumed fast enough. Add workers, up to one for each partition.

      - alert: TocsinDeadLetters
        # increase() misses the first sample of a new series, so the second term detects new series.
        expr: >
          count by (job, reason) (
            increase(tocsin_dead_letters_total[10m]) > 0
            or (tocsin_dead_letters_total > 0 unless tocsin_dead_letters_total offset 10m)
          )
        labels: {severity: warning}
        annotations:
          summary: Records were rejected as {{ $labels.reason }}. Read the dead topic.

      - alert: TocsinStuck
        expr: tocsin_stalled_seconds > 30
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} makes no progress. Its log names the cause; a restart loses no data."

      - alert: TocsinOutage
        expr: max by (job, service) (tocsin_outage) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Tocsin is waiting for {{ $labels.service }}, and will resume automatically.

      - alert: TocsinNoWorker
        expr: absent(tocsin_lag)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker reports a partition, so no post is being consumed.

      - alert: TocsinLostInput
        # Lost offsets are usually detected at worker startup, before its first scrape.
        expr: >
          increase(tocsin_lost_offsets_total[1h]) > 0
          or (tocsin_lost_offsets_total > 0 unless tocsin_lost_offsets_total offset 1h)
        labels: {severity: critical}
        annotations:
          summary: Kafka's retention removed posts before they were consumed. Replay them from their source.
