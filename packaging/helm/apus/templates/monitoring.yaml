{{- $name := include "apus.name" . }}
{{- $job := printf "%s/%s" .Release.Namespace $name }}
{{- $labels := merge (include "apus.labels" . | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels:
      {{- include "apus.selector" . | nindent 6 }}
  podMetricsEndpoints:
    {{- range list "api" "storage" }}
    - port: {{ . }}
      path: /_apus/metrics
      authorization:
        credentials: { name: {{ include "apus.secret" $ }}, key: metrics-token }
      {{- if and (eq . "api") $.Values.tlsSecret }}
      scheme: https
      # The certificate names the public host, and not a pod's address.
      tlsConfig: { insecureSkipVerify: true }
      {{- end }}
      # The alerts tell processes apart by `instance` alone.
      relabelings:
        - { action: replace, targetLabel: job, replacement: {{ quote $job }} }
        - { action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_name] }
        - { action: labeldrop, regex: pod|container|endpoint }
    {{- end }}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
spec:
  {{- .Files.Get "files/alerts.yml" | replace `job="apus"` (printf "job=%q" $job) | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  labels:
    {{- include "apus.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  apus.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
