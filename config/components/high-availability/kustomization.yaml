# Runs two managers. Only the leader reconciles, and both serve the webhooks.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - budget.yaml
patches:
  - path: manager.yaml
