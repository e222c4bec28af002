apiVersion: v1
kind: ServiceAccount
metadata:
  name: windlass-gateway
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: windlass-gateway
rules:
  # Who is calling, and whether they may delete what is retained.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # Whether a pod that writes still runs, and the logs that are kept.
  - apiGroups: [""]
    resources: [pods, pods/log]
    verbs: [get]
  # Whose blobs are to go, and what history records.
  - apiGroups: [windlass.dev]
    resources: [workflowruns, stages]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [get]
  # A delegate's report. Admission lets it change nothing else of a task but `cancel`.
  - apiGroups: [windlass.dev]
    resources: [tasksets]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: windlass-gateway
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: windlass-gateway
subjects:
  - kind: ServiceAccount
    name: windlass-gateway
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: windlass-gateway-settings
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [windlass-repositories]
    verbs: [list, watch]
  # Its certificate, and the repositories' credentials, which may have any name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: windlass-gateway-settings
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: windlass-gateway-settings
subjects:
  - kind: ServiceAccount
    name: windlass-gateway
