---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: windlass-manager
rules:
- apiGroups:
  - windlass.dev
  resources:
  - workflows
  verbs:
  - get
