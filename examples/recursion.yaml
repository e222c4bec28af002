# A template that uses itself until a condition ends it: halve a number until it is odd.
#
#   windlass run --local examples/recursion.yaml -p number=96
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: recursion
spec:
  params:
    - {name: number, type: integer, default: 40}
  templates:
    - name: odd-part
      params: [{name: number, type: integer}]
      stages:
        - name: halve
          container:
            image: busybox:1.35
            script: echo $(( ${{ params.number }} / 2 ))
          outputs: [{name: half, type: integer, stdout: true}]
        - name: again
          when: "${{ stages.halve.outputs.half % 2 == 0 }}" # without this, the file is refused
          uses: {template: odd-part}
          with: {number: "${{ stages.halve.outputs.half }}"}
      outputs: # a skipped stage's output is absent, so the default takes its place
        - {name: odd, value: "${{ stages.again.outputs.odd }}", default: "${{ stages.halve.outputs.half }}"}
  stages:
    - name: reduce
      when: "${{ params.number != 0 && params.number % 2 == 0 }}"
      uses: {template: odd-part}
      with: {number: "${{ params.number }}"}
  outputs:
    - {name: odd, value: "${{ stages.reduce.outputs.odd }}", default: "${{ params.number }}"}
