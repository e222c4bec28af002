# Serves only the namespace that the ConfigMap windlass-scope names, and gives up every right in the others.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - bindings.yaml
patches:
  # Emptied, since `kubectl apply` would leave one that is removed as it is.
  - target: {kind: ClusterRoleBinding, name: windlass-(manager|gateway|pull-secrets|trigger-secrets)}
    patch: '- {op: replace, path: /subjects, value: []}'
  - target: {kind: Deployment, name: windlass-.*}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --watch-namespace=$(WATCH_NAMESPACE)
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: WATCH_NAMESPACE, valueFrom: {configMapKeyRef: {name: windlass-scope, key: namespace}}}
replacements:
  - source: {kind: ConfigMap, name: windlass-scope, fieldPath: data.namespace}
    targets:
      - select: {kind: RoleBinding, labelSelector: windlass.dev/component=installation}
        fieldPaths: [metadata.namespace]
        options: {create: true}
