# The repository `default`, and history.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: windlass-gateway
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
