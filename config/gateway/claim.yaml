# This volume holds the repository `default` and the history database.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: windlass-gateway
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
