# A StatefulSet, because datasets, gate runs and jobs are files in a console's data folder.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: lastgood-console
spec:
  replicas: 2  # An operator's kill goes through the console.
  serviceName: lastgood-console-pods
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/component: console}
  template:
    metadata:
      labels: {app.kubernetes.io/component: console}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8700", prometheus.io/path: /metrics}
    spec:
      terminationGracePeriodSeconds: 30
      containers:
        - name: lastgood
          args: [serve, console, --host, 0.0.0.0]
          env:
            - name: LASTGOOD_TOKEN
              valueFrom:
                secretKeyRef: {name: lastgood-console, key: LASTGOOD_TOKEN}
            - name: LASTGOOD_GATE_KEY
              valueFrom:
                secretKeyRef: {name: lastgood-console, key: LASTGOOD_GATE_KEY}
          ports:
            - {name: http, containerPort: 8700}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: lastgood-console
spec:
  selector: {app.kubernetes.io/component: console}
  ports:
    - {name: http, port: 8700, targetPort: http}
---
# For people. Always the same console, so that every page sees the same files.
apiVersion: v1
kind: Service
metadata:
  name: lastgood-pages
spec:
  selector: {statefulset.kubernetes.io/pod-name: lastgood-console-0}
  ports:
    - {name: http, port: 8700, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: lastgood-console-pods
spec:
  clusterIP: None
  selector: {app.kubernetes.io/component: console}
  ports:
    - {name: http, port: 8700, targetPort: http}
