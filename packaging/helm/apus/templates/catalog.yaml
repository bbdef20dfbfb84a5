{{- define "apus.catalog" -}}
{{- $processes := 0 -}}
{{- range $zone := .Values.zones | default (list "") -}}
{{- range list "proxy" "storage" -}}
{{- $processes = add $processes (include "apus.replicas" (dict "root" $ "component" . "zone" $zone)) -}}
{{- end -}}
{{- end -}}
{{- with .Values.catalog.cloudNativePG -}}
instances: {{ .instances }}
bootstrap:
  initdb: { database: apus, owner: apus, dataChecksums: true }
postgresql:
  # A commit is acknowledged once a standby has it, and only a standby that has every commit is promoted.
  synchronous: { method: any, number: 1, dataDurability: required, failoverQuorum: true }
  parameters:
    # Each process takes six, and a rolling update adds processes.
    max_connections: {{ max 300 (mul 12 $processes) | quote }}
affinity:
  podAntiAffinityType: {{ gt (len $.Values.zones) 2 | ternary "required" "preferred" }}
  topologyKey: {{ $.Values.zones | empty | ternary "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
resources: {{ toJson .resources }}
storage:
  size: {{ quote .size }}
  {{- with .storageClass }}
  storageClass: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- if and (eq .Values.mode "cluster") (not .Values.catalog.existingSecret) }}
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: {{ include "apus.name" . }}-catalog
  labels:
    {{- include "apus.labels" . | nindent 4 }}
  annotations:
    # Deleting it would delete its volumes, and with them the name of every object.
    helm.sh/resource-policy: keep
spec:
  {{- mergeOverwrite (include "apus.catalog" . | fromYaml) .Values.catalog.cloudNativePG.spec | toYaml | nindent 2 }}
{{- end }}
