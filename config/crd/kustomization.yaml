apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - bases/windlass.dev_stages.yaml
  - bases/windlass.dev_tasksets.yaml
  - bases/windlass.dev_workflowruns.yaml
  - bases/windlass.dev_workflows.yaml
