# This workflow runs each night on a schedule, and deletes its old runs and pods.
#
#   windlass run --local examples/cron.yaml
#
# That runs it once, immediately. To turn the schedule on, apply the file to a cluster.
# `kubectl get wlwf cron -o 'jsonpath={.status.triggers}'` then shows the time of the next run.
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: cron
spec:
  triggers:
    - name: nightly
      cron: {schedules: ["30 2 * * *"], timeZone: Europe/Paris, startingDeadline: 6h}
      params: {kind: nightly}
      concurrency: Forbid # a run does not start until the previous one has ended
  ttl: {succeeded: 24h, failed: 168h} # how long a finished run stays
  podGC: OnPodSuccess # deletes the pods that succeeded, after archiving their logs
  params:
    - {name: kind, default: manual}
  stages:
    - name: back-up
      container:
        image: busybox:1.35
        env:
          - {name: NAME, value: "${{ params.kind }}-${{ strftime(run.scheduledAt, '%Y-%m-%d') }}"}
        script: echo "$NAME.tar"
      outputs: [{name: archive, stdout: true}]
  outputs:
    - {name: archive, value: "${{ stages.back-up.outputs.archive }}"}
