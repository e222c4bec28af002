# The first stage of this run writes a web site to a volume claim. The second stage serves the site from a sidecar,
# and tests it. It needs a cluster.
#
#   windlass run examples/cluster/volumes-and-sidecars.yaml
apiVersion: windlass.dev/v1alpha1
kind: WorkflowRun
metadata: {name: volumes-and-sidecars}
spec:
  workflow:
    volumeClaims:
      - name: site
        retain: OnFailure
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Mi}}}
    stages:
      - name: build
        container:
          image: busybox:1.35
          script: echo Ahoy > /site/index.html
          volumeMounts: [{name: site, mountPath: /site}]
      - name: test
        needs: [build]
        pod:
          sidecars:
            - name: web
              image: busybox:1.35
              mirrorVolumeMounts: true
              script: trap exit TERM; httpd -f -p 8080 -h /site & wait
              startupProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, failureThreshold: 30}
        container:
          image: busybox:1.35
          script: wget -qO- http://127.0.0.1:8080/ | cmp - /site/index.html
          volumeMounts: [{name: site, mountPath: /site, readOnly: true}]
