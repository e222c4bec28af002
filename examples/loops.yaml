# One execution for each item of a list, and the items' outputs collected for the next stage.
#
#   windlass run --local examples/loops.yaml -p numbers='[2, 7, 0, 12]'
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: loops
spec:
  params:
    - {name: numbers, type: array, default: [3, -1, 0, 4]}
  stages:
    - name: divide
      forEach: "${{ params.numbers }}"
      when: "${{ item >= 0 }}" # it reads item, so it filters: -1 leaves no entry
      parallelism: 2
      maxFailures: 1 # 0 fails and leaves null, and the stage still succeeds
      container:
        image: busybox:1.35
        script: expr 84 / ${{ int(item) }}
      outputs:
        - {name: quotient, type: integer, stdout: true}

    - name: report
      container:
        image: busybox:1.35
        env:
          - {name: QUOTIENTS, value: "${{ stages.divide.outputs.quotient }}"} # a list, in item order
        script: echo "the quotients are $QUOTIENTS"
  outputs:
    - {name: quotients, value: "${{ stages.divide.outputs.quotient }}"}
    - {name: failed, value: "${{ stages.divide.items.filter(i, i.phase == 'Failed').map(i, i.item) }}"}
