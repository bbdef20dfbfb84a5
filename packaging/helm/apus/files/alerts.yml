# Every proxy reports the disks and volumes of its whole cluster, so those alerts drop the instance.
groups:
  - name: apus
    rules:
      - alert: ApusDown
        expr: up{job="apus"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} doesn't answer"

      - alert: ApusCatalogDown
        expr: apus_catalog_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} can't commit to its catalog; see `apus status`"

      - alert: ApusNotReady
        expr: apus_ready == 0 unless apus_catalog_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} can't take writes; see `apus status`"

      - alert: ApusCatalogWentBackwards
        expr: max without (instance) (apus_catalog_rolled_back) > 0
        labels: { severity: critical }
        annotations:
          summary: The catalog lost commits; see `apus status`

      - alert: ApusCatalogShortOfCopies
        expr: apus_catalog_copies < apus_catalog_wanted_copies
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has its catalog on too few disks; see `apus status`"

      - alert: ApusDataUnreadable
        expr: max without (instance) (apus_volumes_unreadable + apus_damaged_objects) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Some data has no readable copy; see `apus status`

      - alert: ApusRequestsFail
        expr: |
          sum without (api, method, status) (rate(apus_requests_total{api!="admin", status="5xx"}[5m]))
            / sum without (api, method, status) (rate(apus_requests_total{api!="admin"}[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of its requests"

      - alert: ApusDiskDown
        expr: max without (instance) (apus_disk_up) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The disk {{ $labels.path }} is out of service"

      - alert: ApusDiskFilling
        expr: min without (instance) (apus_disk_free_bytes / apus_disk_capacity_bytes) < 0.15
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The disk {{ $labels.path }} has {{ $value | humanizePercentage }} free"

      - alert: ApusCopiesMissing
        expr: max without (instance) (apus_volumes_short_of_copies) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "Repair has left {{ $value }} volumes short of copies for an hour"

      - alert: ApusBrakeOn
        expr: max without (instance) (apus_brake_on) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The brake {{ $labels.brake }} is on; `apus status` says how to release it"

      - alert: ApusStatusUnknown
        expr: apus_status_up == 0 and apus_catalog_up == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} can't survey the disks and volumes"

      - alert: ApusFlushesSlow
        expr: histogram_quantile(0.99, rate(apus_flush_duration_seconds_bucket[5m])) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "One flush in a hundred takes {{ $value | humanizeDuration }} on {{ $labels.instance }}"

      - alert: ApusConnectionsNearLimit
        expr: apus_connections / apus_connections_limit > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is near http.max_connections"

      - alert: ApusAccessLogDropsLines
        expr: rate(apus_access_log_dropped_lines_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "The access log of {{ $labels.instance }} is incomplete"

      - alert: ApusOpenFilesNearLimit
        expr: process_open_fds{job="apus"} / process_max_fds > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is near its limit on open files"

      - alert: ApusCertificateExpires
        expr: apus_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires in {{ $value | humanizeDuration }}"
