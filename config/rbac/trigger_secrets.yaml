# For checking a delivery against its webhook trigger's Secret. It is a role of its own so that the
# binding can be dropped, or replaced by RoleBindings in chosen namespaces.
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
