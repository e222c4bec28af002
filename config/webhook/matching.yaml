# Running work, the removal of finalizers and garbage collection go on while the webhooks are down.
- op: add
  path: /webhooks/0/matchConditions
  value:
    - name: not-the-manager
      expression: request.userInfo.username != 'system:serviceaccount:windlass-system:windlass-manager'
    - name: spec-is-new
      expression: >-
        request.operation != 'UPDATE' || object.?spec != oldObject.?spec ||
        object.metadata.?labels[?'windlass.dev/instance'] != oldObject.metadata.?labels[?'windlass.dev/instance'] ||
        object.metadata.?annotations[?'windlass.dev/started-as'] != oldObject.metadata.?annotations[?'windlass.dev/started-as']
# Left to its default, the scope would make each `kubectl apply` report a change.
- op: add
  path: /webhooks/0/rules/0/scope
  value: Namespaced
