# Lets the manager read a pod's pull secrets, to look up an image's entrypoint, and the kubeconfig of another cluster.
# It is a separate role so that you can drop its binding, or replace it with RoleBindings in chosen namespaces.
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
