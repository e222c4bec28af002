# The manager fills this in. It has no data here, so that applying it again leaves the certificate alone.
apiVersion: v1
kind: Secret
metadata:
  name: windlass-gateway-certificate
