# This stage runs three containers, one after another, in one pod. They share files through $WORKSPACE.
#
#   windlass run --local examples/steps.yaml
apiVersion: windlass.dev/v1alpha1
kind: WorkflowRun
metadata: {name: steps}
spec:
  workflow:
    stages:
      - name: tidy
        steps:
          - name: write
            image: busybox:1.35
            script: printf '%s\n' windlass anchor chain anchor > "$WORKSPACE/words"
          - name: sort
            image: busybox:1.35
            script: |
              sort -u "$WORKSPACE/words" | tee "$WORKSPACE/sorted"
              head -n 1 "$WORKSPACE/sorted" > "$OUTPUTS/first"
          - name: count
            image: busybox:1.35
            script: wc -l < "$WORKSPACE/sorted"
        outputs:
          - {name: first}
          - {name: lines, type: integer, stdout: true} # what the last step prints
    outputs:
      - {name: first, value: "${{ stages.tidy.outputs.first }}"}
      - {name: lines, value: "${{ stages.tidy.outputs.lines }}"}
