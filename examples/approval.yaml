# A stage that waits for a person, whose answer has a typed output.
#
#   windlass run --local examples/approval.yaml
#
# That prints the commands that answer it. On a cluster, or under `windlass dev`, this approves too:
#
#   windlass approve approval --set percent=25
apiVersion: windlass.dev/v1alpha1
kind: WorkflowRun
metadata:
  name: approval
spec:
  workflow:
    stages:
      - name: sign-off
        timeout: 1h
        approval: # add users or groups to say who may answer
          prompt: To what share of the users shall this go?
        outputs:
          - {name: percent, type: integer}
      - name: roll-out
        container:
          image: busybox:1.35
          env: [{name: WHO, value: "${{ stages.sign-off.completedBy }}"}]
          script: echo "rolling out to ${{ stages.sign-off.outputs.percent }}%, as $WHO said"
