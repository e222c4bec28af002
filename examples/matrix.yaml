# This workflow runs a stage for each combination of two lists, except for one combination that `when` leaves out.
#
#   windlass run --local examples/matrix.yaml
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: matrix
spec:
  stages:
    - name: build
      matrix: # the keys are sorted, and the last key varies fastest
        arch: [amd64, arm64]
        os: [linux, darwin]
      when: "${{ !(item.os == 'darwin' && item.arch == 'amd64') }}"
      container:
        image: busybox:1.35
        env:
          - {name: TARGET, value: "${{ item.os }}-${{ item.arch }}"}
        script: echo "app-$TARGET"
      outputs:
        - {name: binary, stdout: true}
  outputs:
    - {name: binaries, value: "${{ stages.build.outputs.binary }}"}
