# This run waits for a person to approve it. The answer includes a number, which the next stage uses.
#
#   windlass run --local examples/approval.yaml
#
# That prints the commands that approve or reject the stage. On a cluster, or under `windlass dev`, approve it with:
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
        approval: # add users or groups here to limit who may answer
          prompt: To what share of the users shall this go?
        outputs:
          - {name: percent, type: integer}
      - name: roll-out
        container:
          image: busybox:1.35
          env: [{name: WHO, value: "${{ stages.sign-off.completedBy }}"}]
          script: echo "rolling out to ${{ stages.sign-off.outputs.percent }}%, as $WHO said"
