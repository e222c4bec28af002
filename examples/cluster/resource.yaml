# This workflow creates a Job and waits for it, using a service account that may do only that. The Job is deleted with
# the run. It needs a cluster.
#
#   windlass run examples/cluster/resource.yaml
apiVersion: v1
kind: ServiceAccount
metadata: {name: job-maker}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: job-maker}
rules: [{apiGroups: [batch], resources: [jobs], verbs: [create, list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: job-maker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: job-maker}
subjects: [{kind: ServiceAccount, name: job-maker}]
---
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata: {name: resource}
spec:
  params: [{name: copies, type: integer, default: 2}]
  stages:
    - name: job
      timeout: 5m
      pod: {serviceAccountName: job-maker}
      resource:
        action: create
        owned: true
        manifest:
          apiVersion: batch/v1
          kind: Job
          metadata: {generateName: greet-}
          spec:
            completions: "${{ params.copies }}"
            template:
              spec:
                restartPolicy: Never
                containers: [{name: main, image: "busybox:1.35", command: [echo, hello]}]
        successCondition: resource.status.succeeded == params.copies
        failureCondition: resource.status.failed > 0
      outputs: [{name: name, value: "${{ resource.metadata.name }}"}]
  outputs: [{name: job, value: "${{ stages.job.outputs.name }}"}]
