# For `promtool test rules`: each alert fires on its fault, and none on a healthy worker.
rule_files: [../../deploy/alerts.yaml]
tests:
  - name: healthy, with an old dead letter
    interval: 1m
    input_series:
      - {series: 'tocsin_lag{topic="raw"}', values: 40x30}
      - {series: 'tocsin_dead_letters_total{reason="bad_json"}', values: 1x30}
      - {series: tocsin_stalled_seconds, values: 0.2x30}
      - {series: 'tocsin_outage{service="kafka"}', values: 0x30}
      - {series: tocsin_lost_offsets_total, values: 0x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: all faults
    interval: 1m
    input_series:
      - {series: 'tocsin_lag{topic="raw",partition="0"}', values: 3000x30}
      - {series: 'tocsin_lag{topic="raw",partition="1"}', values: 3000x30}
      - {series: 'tocsin_dead_letters_total{reason="first"}', values: _x18 1x10}
      - {series: 'tocsin_dead_letters_total{reason="more"}', values: 1+1x30}
      - {series: tocsin_stalled_seconds, values: 45x30}
      - {series: 'tocsin_outage{service="kafka"}', values: 1x30}
      - {series: tocsin_lost_offsets_total, values: 7x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="TocsinLagging"}', value: 1}
          - {labels: '{alertname="TocsinDeadLetters"}', value: 2}
          - {labels: '{alertname="TocsinStuck"}', value: 1}
          - {labels: '{alertname="TocsinOutage"}', value: 1}
          - {labels: '{alertname="TocsinLostInput"}', value: 1}

  - name: no worker
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="TocsinNoWorker"}', value: 1}
