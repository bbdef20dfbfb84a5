apiVersion: v1
kind: Service
metadata:
  name: {{ include "apus.name" . }}
  labels:
    {{- include "apus.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  ports:
    - { name: api, port: {{ .Values.service.port }}, targetPort: api }
  selector:
    {{- include "apus.podSelector" (dict "root" . "component" (include "apus.front" .) "zone" "") | nindent 4 }}
---
# Gives each pod with disks a lasting name, which must resolve before the pod is ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "apus.name" . }}-pods
  labels:
    {{- include "apus.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "apus.podSelector" (dict "root" . "component" (eq .Values.mode "node" | ternary "node" "storage") "zone" "") | nindent 4 }}
{{- with .Values.ingress }}
{{- if .host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "apus.name" $ }}
  labels:
    {{- include "apus.labels" $ | nindent 4 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - { hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }} }
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: { service: { name: {{ include "apus.name" $ }}, port: { name: api } } }
{{- end }}
{{- end }}
