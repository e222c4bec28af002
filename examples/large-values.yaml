# This run produces a list of half a megabyte. That is too large for a status, so the gateway stores it, but the other
# stages use it like any other value.
#
#   windlass run --local examples/large-values.yaml
apiVersion: windlass.dev/v1alpha1
kind: WorkflowRun
metadata: {name: large-values}
spec:
  workflow:
    stages:
      - name: list
        container: {image: "busybox:1.35", script: 'echo "[$(seq 100000 | paste -sd, -)]"'}
        outputs: [{name: ids, type: array, stdout: true}]
      - name: sample
        forEach: "${{ stages.list.outputs.ids.filter(id, id % 40000 == 0) }}"
        container: {image: "busybox:1.35", script: "echo checking ${{ int(item) }}"}
    outputs:
      - {name: count, value: "${{ size(stages.list.outputs.ids) }}"}
      - {name: ids, value: "${{ stages.list.outputs.ids }}"}
