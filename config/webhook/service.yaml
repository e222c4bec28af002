# The name and the namespace are those in the generated manifests.yaml; kustomize changes both files alike.
apiVersion: v1
kind: Service
metadata:
  name: webhook-service
  namespace: system
spec:
  selector:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/component: manager
  ports:
    - name: https
      port: 443
      targetPort: webhook
