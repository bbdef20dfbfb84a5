{{- $name := include "apus.name" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels:
    {{- include "apus.labels" . | nindent 4 }}
data:
  apus.toml: {{ toJson .Values.settings }}
{{- if not .Values.existingSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels:
    {{- include "apus.labels" . | nindent 4 }}
  annotations:
    # As the volumes are.
    helm.sh/resource-policy: keep
data:
  {{- range list "cluster-secret" "metrics-token" "secret-key" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) }}
  {{- end }}
{{- end }}
