apiVersion: apps/v1
kind: Deployment
metadata:
  name: lastgood-shadow
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: shadow}
  template:
    metadata:
      labels: {app.kubernetes.io/component: shadow}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8701", prometheus.io/path: /metrics}
    spec:
      terminationGracePeriodSeconds: 20
      containers:
        - name: lastgood
          args: [serve, shadow, --host, 0.0.0.0, --port, "8701"]
          ports:
            - {name: http, containerPort: 8701}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lastgood-canary
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: canary}
  template:
    metadata:
      labels: {app.kubernetes.io/component: canary}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8701", prometheus.io/path: /metrics}
    spec:
      terminationGracePeriodSeconds: 20
      containers:
        - name: lastgood
          args: [serve, canary, --host, 0.0.0.0, --port, "8701"]
          ports:
            - {name: http, containerPort: 8701}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lastgood-rollback
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: rollback}
  template:
    metadata:
      labels: {app.kubernetes.io/component: rollback}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8701", prometheus.io/path: /metrics}
    spec:
      terminationGracePeriodSeconds: 20
      containers:
        - name: lastgood
          args: [serve, rollback, --host, 0.0.0.0, --port, "8701"]
          ports:
            - {name: http, containerPort: 8701}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
