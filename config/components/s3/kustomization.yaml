# Removes the gateway's volume. The ConfigMap windlass-repositories must define the repository `default` as a bucket.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: claim.yaml
  - path: volume.yaml
  - target: {kind: Deployment, name: windlass-gateway}
    patch: '- {op: add, path: /spec/template/spec/containers/0/args/-, value: --no-volume}'
