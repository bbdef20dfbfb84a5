{{- $isCluster := eq .Values.mode "cluster" }}
{{- $zones := $isCluster | ternary .Values.zones list | default (list "") }}
{{- range $zones }}
{{- $pods := dict "root" $ "component" ($isCluster | ternary "storage" "node") "zone" . }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "apus.workload" $pods }}
  labels:
    {{- include "apus.labels" $ | nindent 4 }}
spec:
  serviceName: {{ include "apus.name" $ }}-pods
  replicas: {{ include "apus.replicas" $pods }}
  podManagementPolicy: Parallel
  {{- if gt (len $zones) 1 }}
  # Kubernetes would restart a pod in every zone at once, and with them every copy of some objects.
  updateStrategy: { type: OnDelete }
  {{- else if $isCluster }}
  # Time for the proxies to take a pod back into use before the next one stops.
  minReadySeconds: 30
  {{- end }}
  selector:
    matchLabels:
      {{- include "apus.podSelector" $pods | nindent 6 }}
  template:
    {{- include "apus.pod" $pods | nindent 4 }}
  volumeClaimTemplates:
    {{- range until (int $.Values.storage.disks) }}
    - metadata: { name: disk-{{ . }} }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: {{ quote $.Values.storage.size }} } }
        {{- with $.Values.storage.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
    {{- end }}
{{- end }}
