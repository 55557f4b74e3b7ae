# A StatefulSet, because each gateway needs its copy of the routing to start without Redis.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: lastgood-gateway
spec:
  replicas: 2
  serviceName: lastgood-gateway-pods
  podManagementPolicy: Parallel
  # A volume left over from scaling down would miss every kill made since.
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete, whenDeleted: Retain}
  selector:
    matchLabels: {app.kubernetes.io/component: gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/component: gateway}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080", prometheus.io/path: /_lastgood/metrics}
    spec:
      terminationGracePeriodSeconds: 40  # 5 s of preStop, then up to 30 s of draining.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: gateway}
      containers:
        - name: lastgood
          args: [serve, gateway, --host, 0.0.0.0]
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /_lastgood/readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /_lastgood/healthz, port: http}
            timeoutSeconds: 5
          lifecycle:
            preStop:  # New connections keep arriving until every node has dropped this pod.
              sleep: {seconds: 5}
          volumeMounts:
            - {name: routing, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: routing
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: lastgood-gateway
spec:
  selector: {app.kubernetes.io/component: gateway}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: lastgood-gateway-pods
spec:
  clusterIP: None
  selector: {app.kubernetes.io/component: gateway}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lastgood-gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: gateway}
