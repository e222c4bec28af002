apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../default]
components: [../../components/single-namespace, ../../components/s3, ../../components/postgresql, ../../components/network-policies]
configMapGenerator:
  - {name: windlass-scope, namespace: windlass-system, literals: [namespace=confined]}
