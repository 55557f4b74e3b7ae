# A patch with what every pod shares. Its target, not this kind or name, says where it applies.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-workload
spec:
  template:
    spec:
      # Links to a Service named lastgood-* would arrive as LASTGOOD_* variables, like settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: lastgood
          image: lastgood
          envFrom:
            - secretRef: {name: lastgood}
          resources:  # For one process.
            requests: {cpu: 250m, memory: 200Mi}
            limits: {cpu: "1", memory: 384Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          startupProbe:
            tcpSocket: {port: http}
            periodSeconds: 2
            failureThreshold: 30
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
