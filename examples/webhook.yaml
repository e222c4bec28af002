# A workflow that GitHub starts for each push to a branch. A newer push cancels that branch's run.
#
#   windlass run --local examples/webhook.yaml
#
# That runs it once, with the defaults. Deliveries need the Secret `webhook`, and docs/tasks/trigger-from-a-webhook.md
# shows how to make it and send one.
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: webhook
spec:
  triggers:
    - name: push # POST /v1/hooks/NAMESPACE/webhook/push
      webhook: {secretKeyRef: {name: webhook, key: secret}}
      when: >-
        event.headers[?'x-github-event'].orValue('') == 'push' &&
        event.body.ref.startsWith('refs/heads/') && !event.body.?deleted.orValue(false)
      params:
        branch: "${{ event.body.ref.replace('refs/heads/', '', 1) }}"
        commit: "${{ event.body.after }}"
      concurrency: Replace
      concurrencyKey: "${{ params.branch }}"
  params:
    - {name: branch, default: main}
    - {name: commit, default: HEAD}
  stages:
    - name: build
      container:
        image: busybox:1.35
        env: # whoever can push chooses the branch's name, so it stays out of the script
          - {name: BRANCH, value: "${{ params.branch }}"}
          - {name: COMMIT, value: "${{ params.commit }}"}
        script: echo "$BRANCH at $COMMIT"
      outputs: [{name: built, stdout: true}]
  outputs:
    - {name: built, value: "${{ stages.build.outputs.built }}"}
