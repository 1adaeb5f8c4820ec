# Prometheus alerting rules. Add this file to `rule_files`.
groups:
  - name: uvcount
    rules:
      - alert: UvcountQueueGrowing
        expr: uvcount_queue_events > 0.05 * uvcount_queue_capacity_events and deriv(uvcount_queue_events[2m]) >= 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} holds {{ $value }} events that Redis has not taken."
          description: They are lost if the process dies, and beacons are refused once the queue is full. Its log has the cause.

      - alert: UvcountWritesFailing
        expr: uvcount_redis_up == 0 or rate(uvcount_write_retries_total[1m]) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot write to Redis."
          description: Run `uvcount doctor`.

      - alert: UvcountRedisMemoryHigh
        expr: max by (job, primary) (uvcount_redis_memory_bytes / uvcount_redis_max_memory_bytes) > 0.85
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The primary {{ $labels.primary }} uses {{ $value | humanizePercentage }} of its maxmemory."
          description: Counting stops when it is full. Raise the limit, add a primary, or shorten retentions.

      # The gauge starts from zero each midnight, which `increase` takes as a counter's reset.
      - record: site:uvcount_visitors:increase1h
        expr: max by (job, site) (increase(uvcount_visitors_today[1h]))

      - alert: UvcountVisitorsJumped
        expr: site:uvcount_visitors:increase1h > 3 * (site:uvcount_visitors:increase1h offset 1d) + 100
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.site }} has over three times the visitors of this hour yesterday."
          description: Look for a crawler, or for IDs that change on every visit.

      - alert: UvcountVisitorsDropped
        expr: 3 * site:uvcount_visitors:increase1h + 100 < (site:uvcount_visitors:increase1h offset 1d)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.site }} has under a third of the visitors of this hour yesterday."
          description: Check that its pages still send beacons, and what `uvcount_events_total` says became of them.
