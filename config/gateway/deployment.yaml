apiVersion: apps/v1
kind: Deployment
metadata:
  name: windlass-gateway
spec:
  # Two gateways would sweep under each other, so there is never more than one.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: windlass
      app.kubernetes.io/component: gateway
  template:
    metadata:
      labels:
        app.kubernetes.io/name: windlass
        app.kubernetes.io/component: gateway
    spec:
      serviceAccountName: windlass-gateway
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        # Or each start would wait for the kubelet to go through every file.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: gateway
          image: windlass.dev/windlass:v0.1.0
          imagePullPolicy: IfNotPresent
          command: [/windlass-gateway]
          # The default, so that patches have a list to add to.
          args: [--bind-address=:8443]
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: GOMEMLIMIT
              value: 800MiB
          ports:
            - name: https
              containerPort: 8443
            - name: read
              containerPort: 8444
            - name: health
              containerPort: 8081
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: data
              mountPath: /var/lib/windlass
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: windlass-gateway
        # A repository's credentials lie here for the moment that it takes to open its bucket.
        - name: tmp
          emptyDir:
            medium: Memory
            sizeLimit: 16Mi
