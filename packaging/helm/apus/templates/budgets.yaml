{{- if eq .Values.mode "cluster" }}
{{- range list "proxy" "storage" }}
{{- $pods := dict "root" $ "component" . "zone" "" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "apus.workload" $pods }}
  labels:
    {{- include "apus.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "apus.podSelector" $pods | nindent 6 }}
{{- end }}
{{- end }}
