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
  # Which of the namespaces that have had a name a request is about.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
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
    verbs: [list]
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
    resourceNames: [windlass-repositories, windlass-storage, windlass-gateway-locations]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [windlass-gateway-locations]
    verbs: [patch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [windlass-gateway-certificate]
    verbs: [list, watch]
  # The UID of its own namespace is the installation's ID.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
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
---
# The manager lists the buckets' Secrets here. It has no rules, so that applying it again leaves them alone.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: windlass-gateway-buckets
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: windlass-gateway-buckets
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: windlass-gateway-buckets
subjects:
  - kind: ServiceAccount
    name: windlass-gateway
---
# What the gateway reads of the installation outside any namespace. It needs this even if it serves only one.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: windlass-gateway-installation
rules:
  # Whether runs are going because their CRD is being deleted.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [workflowruns.windlass.dev, stages.windlass.dev]
    verbs: [list, watch]
  # The authority of the manager's certificate, for passing deliveries on.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [windlass-validating-webhook-configuration]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: windlass-gateway-installation
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: windlass-gateway-installation
subjects:
  - kind: ServiceAccount
    name: windlass-gateway
