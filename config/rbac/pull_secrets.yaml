# For looking up an image's entrypoint with a pod's pull secrets, and for the kubeconfig of another
# cluster. It is a role of its own so that the binding can be dropped, or replaced
# by RoleBindings in chosen namespaces.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: windlass-pull-secrets
rules:
  - apiGroups: [""]
    resources: [secrets, serviceaccounts]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: windlass-pull-secrets
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: windlass-pull-secrets
subjects:
  - kind: ServiceAccount
    name: windlass-manager
