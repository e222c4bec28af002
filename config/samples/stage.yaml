apiVersion: windlass.dev/v1alpha1
kind: Stage
metadata:
  name: date
spec:
  container:
    image: busybox:1.35
    command: [date]
