# This run executes only a part of its workflow, and does so for a day in the past.
#
#   windlass run --local examples/targets.yaml
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: targets
spec:
  stages:
    - name: extract
      container:
        image: busybox:1.35
        env: [{name: DAY, value: "${{ strftime(run.scheduledAt, '%Y-%m-%d') }}"}]
        script: echo "sales-$DAY"
      outputs: [{name: table, stdout: true}]
    - name: check
      needs: [extract]
      container: {image: "busybox:1.35", script: echo checked}
    - name: publish
      needs: [check]
      container: {image: "busybox:1.35", script: echo published}
  outputs:
    - {name: table, value: "${{ stages.extract.outputs.table }}"}
---
apiVersion: windlass.dev/v1alpha1
kind: WorkflowRun
metadata:
  generateName: targets-
spec:
  workflowRef: {name: targets}
  targets: [check] # runs check and the stages that it needs, so publish is omitted
  scheduledAt: "2024-02-29T00:00:00Z" # the time that the run stands for; it still starts immediately
