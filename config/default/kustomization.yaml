# The whole installation: kubectl apply -k config/default
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: windlass-system
labels:
  - pairs:
      app.kubernetes.io/name: windlass
resources:
  - namespace.yaml
  - ../crd
  - ../rbac
  - ../webhook
  - ../manager
  - ../gateway
