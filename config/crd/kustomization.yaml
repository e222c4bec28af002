apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - bases/windlass.dev_stages.yaml
  - bases/windlass.dev_tasksets.yaml
  - bases/windlass.dev_workflowruns.yaml
  - bases/windlass.dev_workflows.yaml
patches:
  # The API server takes more ways to write a time than the manager can read, and one that it cannot would
  # make the whole TaskSet unreadable. This status is the only one that a namespace's own account writes.
  - target: {name: tasksets.windlass.dev}
    patch: |
      - op: add
        path: /spec/versions/0/schema/openAPIV3Schema/properties/status/properties/conditions/items/properties/lastTransitionTime/pattern
        value: ^[-0-9]+T[:0-9]+Z$
      - op: add
        path: /spec/versions/0/schema/openAPIV3Schema/properties/status/properties/results/items/properties/startedAt/pattern
        value: ^[-0-9]+T[:0-9]+\.[0-9]{6}Z$
