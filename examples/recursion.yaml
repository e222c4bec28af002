# This workflow halves a number until it is odd, with a template that uses itself.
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
          when: "${{ stages.halve.outputs.half % 2 == 0 }}" # ends the recursion, which Windlass requires
          uses: {template: odd-part}
          with: {number: "${{ stages.halve.outputs.half }}"}
      outputs: # if `again` is skipped, its output is absent and the default is used
        - {name: odd, value: "${{ stages.again.outputs.odd }}", default: "${{ stages.halve.outputs.half }}"}
  stages:
    - name: reduce
      when: "${{ params.number != 0 && params.number % 2 == 0 }}"
      uses: {template: odd-part}
      with: {number: "${{ params.number }}"}
  outputs:
    - {name: odd, value: "${{ stages.reduce.outputs.odd }}", default: "${{ params.number }}"}
