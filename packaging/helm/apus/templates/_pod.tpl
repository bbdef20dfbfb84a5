{{/* A pod's template, from a dictionary of `root`, `component` and `zone`. */}}
{{- define "apus.pod" -}}
{{- $values := .root.Values -}}
{{- $name := include "apus.name" .root -}}
{{- $isCluster := ne .component "node" -}}
{{- $hasDisks := ne .component "proxy" -}}
{{- $hasClients := ne .component "storage" -}}
{{- $own := $hasDisks | ternary $values.storage $values.proxy -}}
{{- $port := $hasClients | ternary 8080 6200 -}}
{{- $hasTls := and $hasClients (not (empty $values.tlsSecret)) -}}
{{- $hasRootKey := and $hasClients (not (empty $values.encryptionSecret)) -}}
{{- $scheme := $hasTls | ternary "HTTPS" "HTTP" -}}
{{- $folders := list -}}
{{- range until (int $values.storage.disks) }}{{ $folders = append $folders (printf "/disks/%d" .) }}{{ end -}}
metadata:
  labels:
    {{- include "apus.podSelector" . | nindent 4 }}
  annotations:
    # Apus reads its settings only when it starts.
    checksum/settings: {{ sha256sum $values.settings | quote }}
spec:
  automountServiceAccountToken: false
  enableServiceLinks: false
  # Longer than shutdown_timeout, so that running requests finish.
  terminationGracePeriodSeconds: 330
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: { type: RuntimeDefault }
  imagePullSecrets: {{ toJson $values.image.pullSecrets }}
  tolerations: {{ toJson $own.tolerations }}
  nodeSelector: {{ .zone | empty | ternary dict (dict "topology.kubernetes.io/zone" .zone) | merge (deepCopy $own.nodeSelector) | toJson }}
  {{- if $isCluster }}
  {{- $alike := include "apus.podSelector" (dict "root" .root "component" .component "zone" "") | fromYaml | toJson }}
  topologySpreadConstraints:
    {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector: { matchLabels: {{ $alike }} }
    {{- end }}
  {{- if $hasDisks }}
  # Apus takes each storage pod for a machine of its own.
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector: { matchLabels: {{ $alike }} }
  {{- end }}
  {{- end }}
  containers:
    - name: apus
      image: "{{ $values.image.repository | required "set image.repository to where you pushed the image" }}:{{ $values.image.tag | default .root.Chart.AppVersion }}"
      imagePullPolicy: {{ $values.image.pullPolicy }}
      args: [{{ $isCluster | ternary .component "serve" }}]
      ports:
        - { name: {{ $hasClients | ternary "api" "storage" }}, containerPort: {{ $port }} }
      env:
        - { name: APUS_CONFIG, value: /etc/apus/apus.toml }
        - { name: APUS_LISTEN, value: "{{ $values.listenHost }}:{{ $port }}" }
        - { name: APUS_METRICS_TOKEN_FILE, value: /secrets/apus/metrics-token }
        {{- if $hasDisks }}
        - { name: APUS_DATA, value: {{ join "," $folders | quote }} }
        {{- end }}
        {{- if $hasClients }}
        - { name: APUS_ACCESS_KEY, value: {{ quote $values.accessKey }} }
        - { name: APUS_SECRET_KEY_FILE, value: /secrets/apus/secret-key }
        - { name: APUS_BUCKETS, value: {{ join "," $values.buckets | quote }} }
        {{- else }}
        - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
        - { name: APUS_ADVERTISE, value: "$(POD_NAME).{{ $name }}-pods.{{ .root.Release.Namespace }}.svc" }
        {{- end }}
        {{- if $isCluster }}
        - { name: APUS_CATALOG_FILE, value: /secrets/catalog/url }
        - { name: APUS_CLUSTER_SECRET_FILE, value: /secrets/apus/cluster-secret }
        - { name: APUS_CLUSTER_TLS, value: {{ quote $values.clusterTls }} }
        - { name: APUS_ZONE, value: {{ quote .zone }} }
        {{- end }}
        {{- if $hasTls }}
        - { name: APUS_TLS_CERT, value: /secrets/tls/tls.crt }
        - { name: APUS_TLS_KEY, value: /secrets/tls/tls.key }
        {{- end }}
        {{- if $hasRootKey }}
        - { name: APUS_ENCRYPTION_KEY_FILE, value: /secrets/encryption/root-key }
        {{- end }}
        {{- range $hasClients | ternary $values.env list }}
        - {{ toJson . }}
        {{- end }}
      # The port is closed while a pod waits for PostgreSQL, or rebuilds a large catalog's index.
      startupProbe:
        httpGet: { path: /_apus/live, port: {{ $port }}, scheme: {{ $scheme }} }
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 3600
      livenessProbe:
        httpGet: { path: /_apus/live, port: {{ $port }}, scheme: {{ $scheme }} }
        timeoutSeconds: 5
        failureThreshold: 6
      # A full store stays in its Service, since it still serves reads and the deletes that make room.
      readinessProbe:
        httpGet: { path: /_apus/{{ get (dict "node" "live" "proxy" "serving" "storage" "ready") .component }}, port: {{ $port }}, scheme: {{ $scheme }} }
        periodSeconds: 5
        timeoutSeconds: 12
      {{- if not $hasDisks }}
      # New connections keep coming until every node has heard that the pod is leaving.
      lifecycle:
        preStop: { sleep: { seconds: 5 } }
      {{- end }}
      resources: {{ toJson $own.resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: { drop: [ALL] }
      volumeMounts:
        - { name: settings, mountPath: /etc/apus }
        - { name: secrets, mountPath: /secrets/apus }
        {{- if $isCluster }}
        - { name: catalog, mountPath: /secrets/catalog }
        {{- end }}
        {{- if $hasTls }}
        - { name: tls, mountPath: /secrets/tls }
        {{- end }}
        {{- if $hasRootKey }}
        - { name: encryption, mountPath: /secrets/encryption }
        {{- end }}
        {{- range $number, $folder := $hasDisks | ternary $folders list }}
        - { name: disk-{{ $number }}, mountPath: {{ $folder }} }
        {{- end }}
  volumes:
    - name: settings
      configMap: { name: {{ $name }} }
    - name: secrets
      secret:
        secretName: {{ include "apus.secret" .root }}
        defaultMode: 0440
        items:
          - { key: metrics-token, path: metrics-token }
          {{- if $hasClients }}
          - { key: secret-key, path: secret-key }
          {{- end }}
          {{- if $isCluster }}
          - { key: cluster-secret, path: cluster-secret }
          {{- end }}
    {{- if $isCluster }}
    - name: catalog
      secret:
        secretName: {{ $values.catalog.existingSecret | default (printf "%s-catalog-app" $name) }}
        defaultMode: 0440
        items:
          - { key: {{ $values.catalog.existingSecret | empty | ternary "uri" $values.catalog.existingSecretKey }}, path: url }
    {{- end }}
    {{- if $hasTls }}
    - name: tls
      secret: { secretName: {{ $values.tlsSecret }}, defaultMode: 0440 }
    {{- end }}
    {{- if $hasRootKey }}
    - name: encryption
      secret: { secretName: {{ $values.encryptionSecret }}, defaultMode: 0440 }
    {{- end }}
{{- end }}
