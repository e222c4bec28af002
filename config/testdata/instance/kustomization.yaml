apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../instance]
nameSuffix: -batch
labels:
  - {pairs: {windlass.dev/instance: batch}, includeSelectors: true}
