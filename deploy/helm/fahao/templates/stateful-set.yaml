{{- $secret := required "set secret to the name of a Secret with FAHAO_STORE and FAHAO_ADMIN_TOKEN" .Values.secret }}
{{- /* `helm upgrade --reuse-values` brings no default, and must not lock callers out unasked. */}}
{{- if not (kindIs "bool" .Values.allowAnonymous) }}
{{- fail "set allowAnonymous: false to require a token, or true to let anyone who can reach the Service draw" }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{ include "fahao.labels" . }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{ include "fahao.labels" . }}
  serviceName: {{ printf "%s-nodes" .Release.Name | quote }}
  # A recovery needs every node's answer, so none may wait for another to be ready.
  podManagementPolicy: Parallel
  template:
    metadata:
      labels: {{ include "fahao.labels" . }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      # Long enough for the drain, the requests under way, and signing off.
      terminationGracePeriodSeconds: 40
      enableServiceLinks: false
      automountServiceAccountToken: false
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        # Otherwise each start would open the state files to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ include "fahao.labels" . }}
      containers:
        - name: fahao
          image: {{ printf "%s:%s" .Values.image.repository (default .Chart.AppVersion .Values.image.tag) | quote }}
          args: {{ concat (list "serve" "--require-shared-store") .Values.args | toJson }}
          # Variables, so that a flag in args can override them.
          env:
            - { name: {{ ternary "FAHAO_ALLOW_ANONYMOUS" "FAHAO_REQUIRE_TOKEN" .Values.allowAnonymous }}, value: "true" }
            - { name: FAHAO_DRAIN, value: 10s }
            - { name: FAHAO_LOG_FORMAT, value: json }
            - { name: FAHAO_THREADS, value: "1" }
            {{- if .Values.resp }}
            - { name: FAHAO_RESP, value: "0.0.0.0:6379" }
            {{- end }}
            {{- range list "FAHAO_STORE" "FAHAO_ADMIN_TOKEN" }}
            - name: {{ . }}
              valueFrom:
                secretKeyRef: { name: {{ quote $secret }}, key: {{ . }} }
            {{- end }}
            - name: FAHAO_WITNESS
              valueFrom:
                secretKeyRef: { name: {{ quote $secret }}, key: FAHAO_WITNESS, optional: true }
          ports:
            - { name: http, containerPort: 8080 }
            {{- if .Values.resp }}
            - { name: resp, containerPort: 6379 }
            {{- end }}
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            failureThreshold: 60
          # Not /readyz: a restart while the store is down would throw away the IDs that the node holds.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            failureThreshold: 2
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: state, mountPath: /var/lib/fahao }
  {{- /* `helm upgrade --reuse-values` from a chart without disks brings no defaults. */}}
  {{- $disk := default dict .Values.disk }}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $disk.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ default "1Gi" $disk.size | quote }} }
