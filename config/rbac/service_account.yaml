apiVersion: v1
kind: ServiceAccount
metadata:
  name: windlass-manager
