# Users prove their rights to the gateway with a token of this service account, which itself has no rights. Anyone may
# request a token, but the admission policy below grants an audience only to a user who has the matching right in that
# audience's namespace.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: windlass-history-reader
automountServiceAccountToken: false
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: windlass-history-reader
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [serviceaccounts/token]
        resourceNames: [windlass-history-reader]
  variables:
    - name: audience
      expression: "has(object.spec.audiences) && object.spec.audiences != null && size(object.spec.audiences) == 1 ? object.spec.audiences[0] : ''"
    - name: purpose
      expression: "variables.audience.contains(':') ? variables.audience.split(':', 2)[0] : ''"
    # An empty namespace stands for all namespaces.
    - name: scope
      expression: "variables.audience.replace(variables.purpose + ':', '', 1)"
    - name: place
      expression: "variables.scope == '' ? 'in all namespaces' : 'in namespace ' + variables.scope"
  validations:
    - expression: >-
        variables.purpose in ['windlass-history', 'windlass-logs', 'windlass-delete-history'] &&
        object.spec.expirationSeconds <= 600 && (!has(object.spec.boundObjectRef) || object.spec.boundObjectRef == null)
      message: >-
        a token of this account has the one audience windlass-history:NAMESPACE, windlass-logs:NAMESPACE or
        windlass-delete-history:NAMESPACE, lasts ten minutes, and is bound to nothing
      reason: Forbidden
    - expression: >-
        variables.purpose != 'windlass-history' ||
        authorizer.group('windlass.dev').resource('workflowruns').namespace(variables.scope).check('list').allowed()
      messageExpression: "'history is for those who may list workflowruns ' + variables.place"
      reason: Forbidden
    - expression: >-
        variables.purpose != 'windlass-logs' ||
        authorizer.group('').resource('pods').subresource('log').namespace(variables.scope).check('get').allowed()
      messageExpression: "'archived logs are for those who may get pods/log ' + variables.place"
      reason: Forbidden
    - expression: >-
        variables.purpose != 'windlass-delete-history' ||
        authorizer.group('windlass.dev').resource('workflowruns').namespace(variables.scope).check('delete').allowed()
      messageExpression: "'deleting history is for those who may delete workflowruns ' + variables.place"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: windlass-history-reader
spec:
  policyName: windlass-history-reader
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: windlass-visitor
rules:
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [windlass-history-reader]
    verbs: [create]
  # Lets users reach the gateway's read port through the API server. Each request there still needs a token.
  - apiGroups: [""]
    resources: [services]
    resourceNames: [windlass-gateway]
    verbs: [get]
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["https:windlass-gateway:read"]
    verbs: [get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: windlass-visitor
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: windlass-visitor
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:authenticated
  # The gateway requests a token itself to check that the admission policy is enforced.
  - kind: ServiceAccount
    name: windlass-gateway
