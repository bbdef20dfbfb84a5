# promtool test rules alerts_test.yml
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - { series: 'apus_volumes_short_of_copies{instance="a"}', values: 7+0x90 }
      - { series: 'apus_volumes_short_of_copies{instance="b"}', values: 7+0x90 }
      - { series: 'apus_disk_up{instance="a", path="/srv/1"}', values: 0+0x90 }
      - { series: 'apus_disk_up{instance="b", path="/srv/1"}', values: 0+0x90 }
      - { series: 'apus_disk_up{instance="a", path="/srv/2"}', values: 0+0x90 }
      - { series: 'apus_disk_up{instance="b", path="/srv/2"}', values: 1+0x90 }
      - { series: 'apus_requests_total{instance="a", api="swift", method="GET", status="2xx"}', values: 0+95x90 }
      - { series: 'apus_requests_total{instance="a", api="s3", method="PUT", status="5xx"}', values: 0+5x90 }
      - { series: 'apus_requests_total{instance="b", api="admin", method="GET", status="5xx"}', values: 0+5x90 }
    alert_rule_test:
      - { eval_time: 30m, alertname: ApusCopiesMissing, exp_alerts: [] }
      - eval_time: 61m
        alertname: ApusCopiesMissing
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: Repair has left 7 volumes short of copies for an hour }
      - eval_time: 10m
        alertname: ApusDiskDown
        exp_alerts:
          - exp_labels: { severity: warning, path: /srv/1 }
            exp_annotations: { summary: The disk /srv/1 is out of service }
      - eval_time: 20m
        alertname: ApusRequestsFail
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: a fails 5% of its requests }
