# A patch, applied after pod.yaml: a console also runs up to three jobs.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: lastgood-console
spec:
  template:
    spec:
      containers:
        - name: lastgood
          resources:
            requests: {memory: 512Mi}
            limits: {cpu: "2", memory: 2Gi}
