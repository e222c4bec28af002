apiVersion: apps/v1
kind: Deployment
metadata:
  name: windlass-manager
  namespace: windlass-system
spec:
  replicas: 2
  template:
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: windlass
              app.kubernetes.io/component: manager
