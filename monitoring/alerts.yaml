# Prometheus rules, for a scrape job named grampus.
groups:
  - name: grampus
    rules:
      - alert: GrampusNotServing
        expr: up{job="grampus"} == 0 or grampus_ready == 0
        for: 1m
        annotations:
          summary: "{{ $labels.instance }} is down, or cannot reach its bucket or etcd. Its log says which."
      - alert: GrampusDiskFull
        expr: grampus_disk_full == 1
        annotations:
          summary: "{{ $labels.instance }} refuses writes. Free some space."
      - alert: GrampusRecoveryStuck
        expr: grampus_cluster_waiting_regions * grampus_master > 0 or grampus_cluster_dead_wals * grampus_master > 0
        for: 5m
        annotations:
          summary: "Some regions have not recovered from a node's death. See the other nodes' logs."
      - alert: GrampusWritersHeldBack
        expr: grampus_memstore_bytes > 0.9 * grampus_memstore_limit_bytes
        for: 5m
        annotations:
          summary: "Flushes on {{ $labels.instance }} do not keep up. It needs faster storage, or more nodes."
      - alert: GrampusCallsFailing
        expr: >
          sum by (instance) (rate(grampus_failed_calls_total{method=~"Get|Mutate|Multi|Scan"}[5m]))
          > 0.05 * sum by (instance) (rate(grampus_call_seconds_count{method=~"Get|Mutate|Multi|Scan"}[5m]))
        for: 10m
        annotations:
          summary: "Over 5% of the calls to {{ $labels.instance }} fail."
