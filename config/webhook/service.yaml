apiVersion: v1
kind: Service
metadata:
  name: appwrapper-webhook-service
  namespace: appwrapper-system
spec:
  selector:
    app.kubernetes.io/name: appwrapper
    control-plane: controller-manager
  ports:
  - {port: 443, targetPort: webhook-server, protocol: TCP}
