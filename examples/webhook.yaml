# GitHub starts this workflow for each push to a branch. A newer push cancels the earlier run for that branch.
#
#   windlass run --local examples/webhook.yaml
#
# That runs it once, with the default params. To receive requests, the trigger needs a Secret named `webhook`.
# docs/tasks/trigger-from-a-webhook.md shows how to create such a Secret and send a request.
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
        env: # anyone who can push chooses the branch's name, so pass it in a variable
          - {name: BRANCH, value: "${{ params.branch }}"}
          - {name: COMMIT, value: "${{ params.commit }}"}
        script: echo "$BRANCH at $COMMIT"
      outputs: [{name: built, stdout: true}]
  outputs:
    - {name: built, value: "${{ stages.build.outputs.built }}"}
