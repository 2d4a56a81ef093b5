# Three nodes with throwaway disks. Push the image of the Dockerfile, name it below, and make the secret:
#   kubectl create secret generic fahao --from-literal=FAHAO_STORE=postgres://... --from-literal=FAHAO_ADMIN_TOKEN=...
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fahao
spec:
  replicas: 3
  selector:
    matchLabels: { app: fahao }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app: fahao }
    spec:
      # Long enough for the drain, the requests under way, and giving the worker numbers back.
      terminationGracePeriodSeconds: 40
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, fsGroup: 65532 }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: fahao }
      containers:
        - name: fahao
          image: fahao:0.1.0
          args: [serve, --release-on-stop, --drain=10s, --log-format=json, --threads=1]
          envFrom:
            - secretRef: { name: fahao }
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            failureThreshold: 60
          # Not /readyz: a restart while the store is down would throw away the IDs that the node holds.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            failureThreshold: 2
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: state, mountPath: /var/lib/fahao }
      volumes:
        - { name: state, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: fahao
spec:
  selector: { app: fahao }
  ports:
    - { name: http, port: 8080, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fahao
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: fahao }
