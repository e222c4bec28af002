# Opens each port of Windlass's pods only to the clients that need it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - policies.yaml
