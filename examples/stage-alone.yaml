# A Stage does not need a workflow. A standalone Stage works like a Job, with retries and typed outputs.
#
#   windlass run --local examples/stage-alone.yaml
apiVersion: windlass.dev/v1alpha1
kind: Stage
metadata:
  generateName: stage-alone-
spec:
  retry: {limit: 1}
  container:
    image: busybox:1.35
    script: expr 6 '*' 7
  outputs:
    - {name: answer, type: integer, stdout: true}
