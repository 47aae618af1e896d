apiVersion: apps/v1
kind: Deployment
metadata:
  name: relay
  labels: &labels {app.kubernetes.io/name: relay}
spec:
  replicas: 3
  selector:
    matchLabels: *labels
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: *labels
    spec:
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      # The Service would add RELAY_PORT and the like to the relay's own variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: relay
          image: relay
          args: [serve]
          env:
            - {name: RELAY_RULES, value: /etc/relay/rules/rules.yaml}
            - {name: RELAY_ADMIN, value: ":8081"}
            - name: RELAY_DB
              valueFrom:
                secretKeyRef: {name: relay, key: db}
            - name: RELAY_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: relay, key: admin-token}
          ports:
            - {name: hooks, containerPort: 8080}
            - {name: admin, containerPort: 8081}
          # Allows five minutes for migrations.
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          # This one ignores the database, which a restart would not bring back.
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          lifecycle:
            # Goes on taking webhooks until the load balancers have dropped this pod.
            preStop:
              sleep: {seconds: 3}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # No subPath, which would stop updates from arriving.
          volumeMounts:
            - {name: rules, mountPath: /etc/relay/rules, readOnly: true}
            - {name: secrets, mountPath: /etc/relay/secrets, readOnly: true}
      volumes:
        - name: rules
          configMap: {name: relay-rules}
        - name: secrets
          secret: {secretName: relay-secrets, defaultMode: 0440}
