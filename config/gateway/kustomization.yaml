apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - readers.yaml
  - secret.yaml
  - locations.yaml
  - claim.yaml
  - deployment.yaml
  - service.yaml
