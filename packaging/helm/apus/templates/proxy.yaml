{{- if eq .Values.mode "cluster" }}
{{- range .Values.zones | default (list "") }}
{{- $pods := dict "root" $ "component" "proxy" "zone" . }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "apus.workload" $pods }}
  labels:
    {{- include "apus.labels" $ | nindent 4 }}
spec:
  replicas: {{ include "apus.replicas" $pods }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      {{- include "apus.podSelector" $pods | nindent 6 }}
  template:
    {{- include "apus.pod" $pods | nindent 4 }}
{{- end }}
{{- end }}
