apiVersion: apps/v1
kind: Deployment
metadata: {name: windlass-gateway, namespace: windlass-system}
spec:
  template:
    spec:
      volumes:
        - {name: data, persistentVolumeClaim: null, emptyDir: {}}
