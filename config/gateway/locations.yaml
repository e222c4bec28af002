# The gateway notes here where each repository has been. It has no data, so that applying it again leaves that alone.
apiVersion: v1
kind: ConfigMap
metadata:
  name: windlass-gateway-locations
