# Replace the URL with that of a service in your cluster.
apiVersion: windlass.dev/v1alpha1
kind: TaskSet
metadata:
  name: ping
spec:
  tasks:
    - name: ping
      http:
        url: http://web/healthz
