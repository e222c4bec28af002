$patch: delete
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: windlass-gateway, namespace: windlass-system}
