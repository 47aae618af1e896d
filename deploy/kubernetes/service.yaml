# Point your Ingress here. The admin port is left out on purpose.
apiVersion: v1
kind: Service
metadata:
  name: relay
spec:
  selector: {app.kubernetes.io/name: relay}
  ports:
    - {name: hooks, port: 80, targetPort: hooks}
