{{- define "apus.name" -}}
{{- contains "apus" .Release.Name | ternary .Release.Name (printf "%s-apus" .Release.Name) -}}
{{- end }}

{{- define "apus.secret" -}}
{{- .Values.existingSecret | default (include "apus.name" .) -}}
{{- end }}

{{- define "apus.selector" -}}
app.kubernetes.io/name: apus
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "apus.labels" -}}
{{ include "apus.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The component that serves clients. */}}
{{- define "apus.front" -}}
{{- eq .Values.mode "node" | ternary "node" "proxy" -}}
{{- end }}

{{/* The rest take a dictionary of `root`, `component` and `zone`, which may be empty. */}}

{{- define "apus.workload" -}}
{{- $parts := list (include "apus.name" .root) (ne .component "node" | ternary .component "") .zone -}}
{{- $name := regexReplaceAll "[^a-z0-9-]" (compact $parts | join "-" | lower) "-" -}}
{{- if gt (len $name) 52 -}}
{{- fail (printf "%s is longer than the 52 characters that a StatefulSet's name may have; use a shorter release name" $name) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{- define "apus.podSelector" -}}
{{ include "apus.selector" .root }}
app.kubernetes.io/component: {{ .component }}
{{- with .zone }}
apus/zone: {{ . | quote }}
{{- end }}
{{- end }}

{{- define "apus.replicas" -}}
{{- if eq .component "node" -}}
1
{{- else -}}
{{- $usual := .zone | empty | ternary (eq .component "storage" | ternary 3 2) 1 -}}
{{- (get .root.Values .component).replicas | default $usual -}}
{{- end -}}
{{- end }}
