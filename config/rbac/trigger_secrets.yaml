# Lets the manager check a delivery against its webhook trigger's Secret. It is a separate role so that you can drop its
# binding, or replace it with RoleBindings in chosen namespaces.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: windlass-trigger-secrets
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: windlass-trigger-secrets
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: windlass-trigger-secrets
subjects:
  - kind: ServiceAccount
    name: windlass-manager
