# An additional manager for an installation. An overlay gives it a name suffix and the label windlass.dev/instance.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: windlass-system
resources:
  - ../manager
patches:
  # A different component label keeps the first manager's Deployment and the webhook Service from selecting its pod.
  - target: {kind: Deployment}
    patch: |
      - {op: replace, path: /spec/selector/matchLabels/app.kubernetes.io~1component, value: instance}
      - {op: replace, path: /spec/template/metadata/labels/app.kubernetes.io~1component, value: instance}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --issue-certificates=false}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --instance-id=$(INSTANCE)}
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: INSTANCE, valueFrom: {fieldRef: {fieldPath: "metadata.labels['windlass.dev/instance']"}}}
