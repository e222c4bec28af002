apiVersion: windlass.dev/v1alpha1
kind: WorkflowRun
metadata:
  name: greeting
spec:
  workflowRef:
    name: greeting
  params:
    who: Windlass
