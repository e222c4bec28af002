# Keeps history in PostgreSQL. The Secret windlass-history must have the database's URL under the key `url`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: windlass-gateway}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: WINDLASS_HISTORY_URL, valueFrom: {secretKeyRef: {name: windlass-history, key: url}}}
