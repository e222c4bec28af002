# This CI pipeline checks out the source, starts a service, runs a matrix of tests against that service, and keeps the
# package. It needs a cluster.
#
# The source must have a script test.sh, which gets the variables $SERVICE, $SUITE and $LOCALE.
#
#   windlass run examples/cluster/ci.yaml -p source='{"git": {"url": "https://example.com/app.git", "depth": 1}}'
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata: {name: ci}
spec:
  params:
    - {name: source, type: artifact, description: "a git repository, or any other location"}
    - {name: image, default: "busybox:1.35"}
  timeout: 30m
  archiveLogs: true
  stages:
    - name: checkout
      retry: {limit: 2}
      inputs: [{name: source, path: /src, value: "${{ params.source }}"}]
      # Removing .git makes identical files give an identical artifact, so that `package` can be cached.
      container: {image: "${{ params.image }}", script: rm -rf /src/.git}
      outputs: [{name: source, type: artifact, path: /src}]

    - name: service
      daemon: true
      container:
        image: "${{ params.image }}"
        script: |
          echo ok > /tmp/health
          trap exit TERM; httpd -f -p 8080 -h /tmp & wait
        readinessProbe: {httpGet: {path: /health, port: 8080}, periodSeconds: 1}

    - name: test
      matrix: {suite: [unit, api], locale: [C, C.UTF-8]}
      inputs: [{name: source, path: /src, value: "${{ stages.checkout.outputs.source }}"}]
      container:
        image: "${{ params.image }}"
        workingDir: /src
        env:
          - {name: SERVICE, value: "http://${{ stages.service.ip }}:8080"}
          - {name: SUITE, value: "${{ item.suite }}"}
          - {name: LOCALE, value: "${{ item.locale }}"}
        script: ./test.sh > "$OUTPUTS/report"
      outputs: [{name: report, type: artifact}]

    - name: package
      needs: [test]
      cache: {maxAge: 24h}
      inputs: [{name: source, value: "${{ stages.checkout.outputs.source }}"}]
      container: {image: "${{ params.image }}", script: 'tar -czf "$OUTPUTS/package" -C "$INPUTS/source" .'}
      outputs: [{name: package, type: artifact, retain: true}]

    - name: summary
      inputs: [{name: reports, value: "${{ stages.test.outputs.report }}"}]
      container: {image: "${{ params.image }}", script: 'cat "$INPUTS"/reports/*'}
      outputs: [{name: text, stdout: true}]
  outputs:
    - {name: package, value: "${{ stages.package.outputs.package }}"}
    - {name: summary, value: "${{ stages.summary.outputs.text }}"}
