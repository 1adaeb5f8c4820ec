# For `promtool test rules`: each alert is silent on healthy figures, and fires on the trouble that it names.
rule_files: [../deploy/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - { series: 'uvcount_queue_capacity_events{instance="a"}', values: 1000x40 }
      - { series: 'uvcount_queue_events{instance="a"}', values: 3x20 100+100x9 1000x10 }
      - { series: 'uvcount_redis_up{instance="a"}', values: 1x20 0x20 }
      - { series: 'uvcount_write_retries_total{instance="a"}', values: 0x40 }
      - { series: 'uvcount_redis_memory_bytes{instance="a",primary="main"}', values: 50x20 90x20 }
      - { series: 'uvcount_redis_max_memory_bytes{instance="a",primary="main"}', values: 100x40 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 19m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 38m
        exp_samples:
          - { labels: '{alertname="UvcountQueueGrowing"}', value: 1 }
          - { labels: '{alertname="UvcountWritesFailing"}', value: 1 }
          - { labels: '{alertname="UvcountRedisMemoryHigh"}', value: 1 }
  - interval: 5m
    input_series:
      - { series: 'uvcount_visitors_today{site="steady"}', values: 0+50x287 0+55x48 }
      - { series: 'uvcount_visitors_today{site="crawled"}', values: 0+50x287 0+50x23 1500+400x24 }
      - { series: 'uvcount_visitors_today{site="broken"}', values: 0+50x287 0+50x23 1150x24 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 25h50m, exp_samples: [] }
      - expr: count by (alertname, site) (ALERTS{alertstate="firing"})
        eval_time: 27h50m
        exp_samples:
          - { labels: '{alertname="UvcountVisitorsJumped",site="crawled"}', value: 1 }
          - { labels: '{alertname="UvcountVisitorsDropped",site="broken"}', value: 1 }
