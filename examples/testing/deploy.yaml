# A deployment that is rolled back if its check fails. deploy-cases.yaml tests both branches without running a step.
#
#   windlass test examples/testing/deploy.yaml examples/testing/deploy-cases.yaml
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: deploy
spec:
  params:
    - {name: version}
  stages:
    - name: current
      container: {image: "busybox:1.35", script: echo 1.3}
      outputs: [{name: version, stdout: true}]
    - name: deploy
      needs: [current]
      retry: {limit: 2}
      container:
        image: busybox:1.35
        env: [{name: VERSION, value: "${{ params.version }}"}]
        script: echo "deploying $VERSION"
    - name: check
      needs: [deploy]
      timeout: 10m
      container: {image: "busybox:1.35", script: echo healthy}
  finally:
    - name: roll-back
      when: "${{ stages.check.phase == 'Failed' }}"
      container:
        image: busybox:1.35
        env: [{name: VERSION, value: "${{ stages.current.outputs.?version.orValue('') }}"}]
        script: echo "going back to $VERSION"
