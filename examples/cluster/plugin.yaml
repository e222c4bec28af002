# This file declares an executor plugin in Argo's format, and a workflow that uses it. The plugin answers each task
# with a greeting. It needs a cluster.
#
#   windlass run examples/cluster/plugin.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: ahoy-executor-plugin
  labels: {workflows.argoproj.io/configmap-type: ExecutorPlugin}
data:
  sidecar.container: |
    name: ahoy
    image: busybox:1.35
    ports: [{containerPort: 4355}]
    command: [sh, -ec]
    args:
      - |
        cat > /tmp/answer <<'END'
        while read -r line && [ ${#line} -gt 1 ]; do
          case $line in Content-Length:*) size=`echo "$line" | tr -dc 0-9` ;; esac
        done
        ship=`head -c "$size" | sed 's/.*"ship":"\([A-Za-z]*\)".*/\1/'`
        printf 'HTTP/1.0 200 OK\r\n\r\n{"node": {"phase": "Succeeded", "outputs": {"result": "ahoy, %s"}}}' "$ship"
        END
        trap exit TERM; nc -ll -p 4355 -e sh /tmp/answer & wait
---
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata: {name: plugin}
spec:
  params: [{name: ship, default: Beagle}]
  stages:
    - name: hail
      plugin: {ahoy: {ship: "${{ params.ship }}"}}
  outputs: [{name: said, value: "${{ stages.hail.outputs.result }}"}]
