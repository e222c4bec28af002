apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: windlass-manager
  labels: {windlass.dev/component: installation}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: windlass-manager}
subjects:
  - {kind: ServiceAccount, name: windlass-manager, namespace: windlass-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: windlass-pull-secrets
  labels: {windlass.dev/component: installation}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: windlass-pull-secrets}
subjects:
  - {kind: ServiceAccount, name: windlass-manager, namespace: windlass-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: windlass-trigger-secrets
  labels: {windlass.dev/component: installation}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: windlass-trigger-secrets}
subjects:
  - {kind: ServiceAccount, name: windlass-manager, namespace: windlass-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: windlass-gateway
  labels: {windlass.dev/component: installation}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: windlass-gateway}
subjects:
  - {kind: ServiceAccount, name: windlass-gateway, namespace: windlass-system}
---
# Token reviews and access reviews are cluster-scoped, so they still need a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: windlass-reviews
  labels: {windlass.dev/component: installation}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
  - {kind: ServiceAccount, name: windlass-manager, namespace: windlass-system}
  - {kind: ServiceAccount, name: windlass-gateway, namespace: windlass-system}
