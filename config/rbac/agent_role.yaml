# The manager binds this role to the agent's account in each namespace that makes a call.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: windlass-agent
rules:
  - apiGroups: [windlass.dev]
    resources: [tasksets]
    verbs: [get, list, watch]
  - apiGroups: [windlass.dev]
    resources: [tasksets/status]
    verbs: [update]
