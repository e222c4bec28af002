# This workflow runs a stage once for each item of a list, and passes the list of results to the next stage.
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
      when: "${{ item >= 0 }}" # a condition that reads item filters the list, so -1 gets no result
      parallelism: 2
      maxFailures: 1 # dividing by 0 fails and gives the result null, but the stage still succeeds
      container:
        image: busybox:1.35
        script: expr 84 / ${{ int(item) }}
      outputs:
        - {name: quotient, type: integer, stdout: true}

    - name: report
      container:
        image: busybox:1.35
        env:
          - {name: QUOTIENTS, value: "${{ stages.divide.outputs.quotient }}"} # a list, in the order of the items
        script: echo "the quotients are $QUOTIENTS"
  outputs:
    - {name: quotients, value: "${{ stages.divide.outputs.quotient }}"}
    - {name: failed, value: "${{ stages.divide.items.filter(i, i.phase == 'Failed').map(i, i.item) }}"}
