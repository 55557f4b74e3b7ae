# Bring your own Kafka and Redis, and create the two secrets. See docs/operating.md#deploying.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: lastgood
resources: [gateway.yaml, console.yaml, workers.yaml]
labels:
  - pairs: {app.kubernetes.io/name: lastgood}
    includeSelectors: true
patches:
  - path: pod.yaml
    target: {kind: Deployment|StatefulSet}
  - path: console-room.yaml
images:
  - name: lastgood
    newName: registry.example.com/lastgood  # Where you pushed it.
    newTag: 0.1.0
