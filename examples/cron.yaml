# A workflow that starts itself each night, and cleans up after its runs.
#
#   windlass run --local examples/cron.yaml
#
# That runs it once, now. To switch the schedule on, apply the file to a cluster.
# `kubectl get wlwf cron -o 'jsonpath={.status.triggers}'` then tells its next time.
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: cron
spec:
  triggers:
    - name: nightly
      cron: {schedules: ["30 2 * * *"], timeZone: Europe/Paris, startingDeadline: 6h}
      params: {kind: nightly}
      concurrency: Forbid # a slot waits for the run before it
  ttl: {succeeded: 24h, failed: 168h} # how long a finished run stays
  podGC: OnPodSuccess # only the pods that failed stay; every log is archived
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
