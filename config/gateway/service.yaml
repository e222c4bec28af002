apiVersion: v1
kind: Service
metadata:
  name: windlass-gateway
spec:
  selector:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/component: gateway
  ports:
    - name: https
      port: 443
      targetPort: https
    - name: read
      port: 8444
      targetPort: read
