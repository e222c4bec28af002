# This stage fails on its first attempt, times out on its second, and succeeds on its third.
#
#   windlass run --local examples/retry-and-timeout.yaml
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: retry-and-timeout
spec:
  stages:
    - name: flaky
      timeout: "${{ attempt == 2 ? '5s' : '2m' }}" # evaluated for each attempt
      retry:
        limit: 2 # attempts after the first
        backoff: {initial: 200ms, factor: 2}
      container:
        image: busybox:1.35
        script: |
          trap 'exit 143' TERM # without this, a container's first process ignores the request to stop
          case ${{ attempt }} in
            1) echo "connection refused"; exit 1 ;;
            2) echo "no answer"; sleep 600 & wait ;;
            *) echo "connected" ;;
          esac
      outputs:
        - {name: setbacks, value: "${{ attempts.map(a, a.reason) }}"}
  outputs:
    - {name: setbacks, value: "${{ stages.flaky.outputs.setbacks }}"}
