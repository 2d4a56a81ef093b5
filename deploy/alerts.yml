# Prometheus alert rules. Each has an entry of its name in docs/operations.md.
groups:
  - name: fahao
    rules:
      - alert: FahaoDown
        expr: up{job="fahao"} == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: FahaoRefusing
        expr: >
          sum without (code) (rate(fahao_errors_total{code=~"store_unavailable|no_worker|clock|overloaded|exhausted"}[2m])) > 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} is refusing requests for IDs."
      - alert: FahaoStoreRewound
        expr: >
          fahao_sequence_trouble{code="store_rewound"} == 1
          or increase(fahao_errors_total{code="store_rewound"}[5m]) > 0
          or increase(fahao_slot_rewinds_total[15m]) > 0
        labels: { severity: page }
        annotations:
          summary: "A store has forgotten grants that it gave {{ $labels.instance }}."
      - alert: FahaoStoreClosed
        expr: fahao_store_closed == 1
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "The store {{ $labels.store }} may have lost writes, and grants {{ $labels.instance }} nothing."
      - alert: FahaoRecovered
        # The count is the store's, and a new node's series begins with it. So it is also compared with what any node
        # gave before, or else with 0. That alone would miss a skip after a restore, which takes the count back.
        expr: >
          max by (job, namespace, store) (increase(fahao_recovery_skips_total[15m])) > 0
          or max by (job, namespace, store) (fahao_recovery_skips_total) > (
            max by (job, namespace, store) (max_over_time(fahao_recovery_skips_total[7d] offset 15m))
            or 0 * max by (job, namespace, store) (fahao_recovery_skips_total)
          )
        labels: { severity: ticket }
        annotations:
          summary: "The store {{ $labels.store }} lost writes, and numbers were skipped for a missing node."
      - alert: FahaoTaskDied
        expr: increase(fahao_task_restarts_total[15m]) > 0
        labels: { severity: ticket }
        annotations:
          summary: "A background task of {{ $labels.instance }} died and was started again."
      - alert: FahaoStoreDown
        expr: fahao_store_up == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} cannot use the store {{ $labels.store }}."
      - alert: FahaoRunwayLow
        expr: fahao_runway_seconds < 300 and on (instance, sequence) fahao_sequence_trouble
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.sequence }} runs out on {{ $labels.instance }} in {{ $value | humanizeDuration }}."
      - alert: FahaoStoreSlow
        expr: histogram_quantile(0.99, rate(fahao_store_call_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "Calls from {{ $labels.instance }} to the store {{ $labels.store }} are slow."
      - alert: FahaoNearTheEnd
        expr: >
          fahao_layout_end_seconds < 365 * 86400
          or (fahao_headroom_ratio < 0.1 unless fahao_layout_end_seconds)
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.sequence }} is nearing its last ID."
      - alert: FahaoClock
        expr: >
          increase(fahao_clock_steps_total[15m]) > 0
          or abs(fahao_clock_skew_seconds) > 5
          or abs(fahao_clock_lead_seconds) > 5
        labels: { severity: ticket }
        annotations:
          summary: "The clock of {{ $labels.instance }} has stepped or is off."
      - alert: FahaoFewWorkers
        expr: fahao_free_slots < 2
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.sequence }} has almost no free worker numbers."
      - alert: FahaoConnections
        expr: >
          fahao_connections > 0.8 * fahao_max_connections
          or sum without (for) (fahao_reserved_bytes) > 0.8 * fahao_max_reserved_bytes
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} is near its limit on connections, or on their memory."
      - alert: FahaoCertificate
        expr: fahao_tls_expiry_timestamp_seconds - time() < 14 * 86400
        labels: { severity: ticket }
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within two weeks."
