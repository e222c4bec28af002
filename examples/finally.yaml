# The stages in `finally` run after all the others, however those ended. Here they clean up, and raise an alert if the
# run did not succeed.
#
#   windlass run --local examples/finally.yaml -p fail=true
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: finally
spec:
  params:
    - {name: fail, type: boolean, default: false}
  stages:
    - name: set-up
      container: {image: "busybox:1.35", script: echo db-42}
      outputs: [{name: database, stdout: true, default: nothing}]
    - name: test
      needs: [set-up]
      container: {image: "busybox:1.35", script: "test ${{ params.fail }} = false"}
  finally:
    - name: tear-down
      container:
        image: busybox:1.35
        env: [{name: DATABASE, value: "${{ stages.set-up.outputs.database }}"}]
        script: echo "dropping $DATABASE"
    - name: alert
      when: "${{ run.phase != 'Succeeded' }}"
      container:
        image: busybox:1.35
        env: [{name: STAGES, value: "${{ run.failures.map(f, f.stage).join(', ') }}"}]
        script: 'echo "these failed: $STAGES"'
