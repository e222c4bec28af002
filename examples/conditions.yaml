# This workflow has stages that run only under some conditions, and a failure that does not fail the run.
#
#   windlass run --local examples/conditions.yaml -p target=production
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: conditions
spec:
  params:
    - {name: target, enum: [staging, production], default: staging}
  stages:
    - name: audit
      allowFailure: true # the stage stays Failed, but the run and the other stages continue
      container:
        image: busybox:1.35
        script: echo "2 advisories found"; exit 1

    - name: warn
      when: "${{ stages.audit.phase == 'Failed' }}"
      container:
        image: busybox:1.35
        script: echo "going on despite the audit"

    - name: back-up
      when: "${{ params.target == 'production' }}"
      container:
        image: busybox:1.35
        script: echo "backing up"

    - name: deploy
      needs: [audit, back-up] # an allowed failure or a skipped stage does not block this one
      container:
        image: busybox:1.35
        script: echo "deploying"

    - name: clean-up
      needs: [deploy]
      always: true # runs even if deploy fails
      container:
        image: busybox:1.35
        script: echo "cleaning up"
  outputs:
    - {name: audit, value: "${{ stages.audit.phase }}"}
    - {name: backUp, value: "${{ stages.back-up.phase }}"}
