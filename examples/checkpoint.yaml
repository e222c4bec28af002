# This workflow's step is interrupted twice, and goes on each time from the last epoch that it finished.
#
#   windlass run --local examples/checkpoint.yaml
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: checkpoint
spec:
  stages:
    - name: train
      checkpoint: {every: 10m} # it is also saved when an attempt fails or is stopped
      retry:
        limit: 2
        disruptions: 10 # an evicted pod does not count against the limit
      container:
        image: busybox:1.35
        script: |
          epoch=$(cat "$CHECKPOINT/epoch" 2>/dev/null || echo 0)
          echo "starting after epoch $epoch"
          while [ "$epoch" -lt 5 ]; do
            epoch=$((epoch + 1))
            echo "$epoch" > "$CHECKPOINT/next" && mv "$CHECKPOINT/next" "$CHECKPOINT/epoch"
            [ $((epoch % 2)) -ne 0 ] || exit 1 # this stands for a crash
          done
