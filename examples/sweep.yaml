# This workflow tries some learning rates, picks the best without a pod, and passes two models on as one folder.
#
#   windlass run --local examples/sweep.yaml
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: sweep
spec:
  ttl: {succeeded: 7d}
  stages:
    - name: train
      forEach: "${{ range(4).map(n, math.pow(2, n)) }}"
      maxFailures: 25%
      container:
        image: busybox:1.35
        script: |
          [ ${{ item }} -lt 8 ] || exit 3 # the highest rate diverges
          echo "model with rate ${{ item }}" > "$OUTPUTS/model"
          echo $(( (${{ item }} - 2) * (${{ item }} - 2) )) > "$OUTPUTS/loss"
      outputs:
        - {name: loss, type: number}
        - {name: model, type: artifact}
    - name: pick # a stage with only outputs needs no pod
      outputs:
        - name: best
          value: "${{ stages.train.items.filter(i, i.phase == 'Succeeded').minBy(i, i.outputs.loss) }}"
        - name: problems
          value: "${{ stages.train.items.filter(i, i.phase == 'Failed').map(i, string(i.item) + ': ' + i.message) }}"
    - name: compare
      inputs:
        - name: models # a map of artifacts arrives as a folder
          value:
            first: ${{ stages.train.outputs.model[0] }}
            best: ${{ stages.pick.outputs.best.outputs.model }}
      container:
        image: busybox:1.35
        script: cd "$INPUTS/models"; grep . best first
  outputs:
    - {name: rate, value: "${{ stages.pick.outputs.best.item }}"}
    - {name: problems, value: "${{ stages.pick.outputs.problems }}"}
