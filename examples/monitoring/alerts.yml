# A topic moves between engines, so the rules on mirrors aggregate the instance
# away: a takeover then neither resolves an alert nor starts its wait again.
groups:
  - name: kafka-mirror
    rules:
      - alert: KafkaMirrorEngineDown
        expr: up{job=~"kafka-mirror.*"} == 0 or kafka_mirror_ready == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Engine {{ $labels.instance }} is down or not ready.
          description: If it runs, its /readyz?writable=true gives the reason.

      - alert: KafkaMirrorShardsUnheld
        expr: |
          sum by (job) (kafka_mirror_shards_held) < max by (job) (kafka_mirror_shards)
            or max by (job) (up{job=~"kafka-mirror.*"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No engine of {{ $labels.job }} runs some or all of the topics.
          description: They are not copied and cannot fail over. Start an engine, or give the engines their destination back.

      - alert: KafkaMirrorPartitionFailed
        expr: sum by (job, mirror, topic, cause) (kafka_mirror_failed_partitions{cause!~".*_unavailable"}) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.topic }} of {{ $labels.mirror }} has failed: {{ $labels.cause }}."
          description: This is not retried. kafka-mirror describe gives the fix.

      - alert: KafkaMirrorClusterUnavailable
        expr: sum by (job, mirror, cause) (kafka_mirror_failed_partitions{cause=~".*_unavailable"}) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.mirror }} are not copied: {{ $labels.cause }}."
          description: The engine keeps trying. kafka-mirror describe shows the error.

      # Set the threshold to your recovery point objective.
      - alert: KafkaMirrorLagHigh
        expr: |
          max by (job, mirror, topic) (kafka_mirror_topic_lag_seconds) > 300
            and on (job, mirror, topic) kafka_mirror_topic_state{state="mirroring"}
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.topic }} of {{ $labels.mirror }} is {{ $value | humanizeDuration }} behind."
          description: A failover now could lose that much. kafka-mirror describe shows the partitions.

      - alert: KafkaMirrorLagGrowing
        expr: sum by (job, mirror, bottleneck) (kafka_mirror_lag_growing_partitions) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The lag of {{ $value }} partitions of {{ $labels.mirror }} keeps growing: {{ $labels.bottleneck }}."
          description: They will not catch up at this rate. kafka-mirror describe names them, and what the copy waits for.

      - alert: KafkaMirrorLagUnknown
        expr: |
          max by (job, mirror, topic) (kafka_mirror_topic_state{state="mirroring"})
            unless on (job, mirror, topic) kafka_mirror_topic_lag_seconds
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The lag of {{ $labels.topic }} of {{ $labels.mirror }} is unknown.
          description: Its copy may never have begun. kafka-mirror describe says what it waits for.

      # This one does not depend on the mirror's other series, which are gone with its record.
      - alert: KafkaMirrorStateLost
        expr: max by (job, mirror) (kafka_mirror_problems{kind="state_lost"})
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The state topic has lost records of {{ $labels.mirror }}.
          description: Its topics may no longer be copied. The engine's log and kafka-mirror describe give the remedy.

      - alert: KafkaMirrorCopyDiffers
        expr: |
          max by (job, mirror, topic, kind) (kafka_mirror_problems{kind=~"missed_tombstones|records_dropped"})
            and on (job, mirror, topic) kafka_mirror_topic_state{state=~"mirroring|paused"}
        labels: { severity: critical }
        annotations:
          summary: "The copy of {{ $labels.topic }} in {{ $labels.mirror }} differs from its source: {{ $labels.kind }}."
          description: A promotion is refused. kafka-mirror describe gives the remedy.

      - alert: KafkaMirrorRecordsLost
        expr: max by (job, mirror, topic) (kafka_mirror_problems{kind="records_lost"})
        labels: { severity: critical }
        annotations:
          summary: The source deleted records of {{ $labels.topic }} before {{ $labels.mirror }} copied them.
          description: kafka-mirror describe lists the lost ranges, and the command that acknowledges them.

      - alert: KafkaMirrorSourceWritten
        expr: max by (job, mirror, topic) (kafka_mirror_problems{kind="source_written"})
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.topic }} took {{ $value }} offsets on the source of {{ $labels.mirror }} after its promotion."
          description: They are not copied. Move the remaining producers to the destination.

      - alert: KafkaMirrorNotReady
        expr: |
          count by (job, mirror, kind) (
            kafka_mirror_problems{kind=~"group_ahead|group_not_covered|topic_not_covered|under_min_isr"}
              or kafka_mirror_problems{kind="tombstones_unchecked"} and on (job, mirror, topic) kafka_mirror_topic_state{state=~"mirroring|paused"}
          )
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.mirror }} is not ready for a failover: {{ $labels.kind }}."
          description: kafka-mirror describe gives the facts and the remedy.

      - alert: KafkaMirrorNeedsAttention
        expr: |
          count by (job, mirror, kind) (
            kafka_mirror_problems{kind=~"configs_not_restored|copied_late|diverged_at_stop|fewer_replicas|gap_incomplete|keyless_records|not_tiered|records_left_out|repeats_remain|retention_raised|sealed|settings_not_applied|throttled|transaction_cut|user_missing"}
          )
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.mirror }} has a problem that does not block a failover: {{ $labels.kind }}."
          description: kafka-mirror describe gives the facts and the remedy.

      - alert: KafkaMirrorGroupOffsetsStale
        expr: |
          max by (job, mirror, task) (kafka_mirror_group_offsets_age_seconds) > 300
            and on (job, mirror) kafka_mirror_topic_state{state=~"mirroring|paused"}
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: The offsets of {{ $labels.task }} of {{ $labels.mirror }} are {{ $value | humanizeDuration }} old.
          description: After a failover, consumers could repeat that much.

      - alert: KafkaMirrorGuaranteeWeak
        expr: max by (job, mirror, consistency_group) (kafka_mirror_consistency_guarantee{guarantee="exactly_once"}) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.consistency_group }} of {{ $labels.mirror }} would not fail over exactly once."
          description: kafka-mirror describe gives the guarantee that holds, and the reason.

      - alert: KafkaMirrorPointStale
        expr: max by (job, mirror, consistency_group) (kafka_mirror_consistency_point_age_seconds) > 300
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: The point of {{ $labels.consistency_group }} of {{ $labels.mirror }} is {{ $value | humanizeDuration }} old.
          description: A failover would go back that far. kafka-mirror describe says what delays the next point.

      - alert: KafkaMirrorSyncFailing
        expr: |
          max by (job, mirror, task) (kafka_mirror_sync_failing) == 1
            and on (job, mirror) kafka_mirror_topic_state{state=~"mirroring|paused"}
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.task }} task of {{ $labels.mirror }} keeps failing.
          description: The mirror is not ready for a failover. kafka-mirror describe shows the error.

      - alert: KafkaMirrorFailoverStuck
        expr: sum by (job, mirror) (kafka_mirror_partitions{state="STOPPING"}) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.mirror }} have not finished failing over."
          description: They are not writable yet. kafka-mirror describe says what they wait for.
