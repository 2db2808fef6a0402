apiVersion: v1
kind: Service
metadata:
  name: appwrapper-controller-manager-metrics-service
  namespace: appwrapper-system
  labels:
    app.kubernetes.io/name: appwrapper
    control-plane: controller-manager
spec:
  selector:
    app.kubernetes.io/name: appwrapper
    control-plane: controller-manager
  ports:
  - {name: https, port: 8443, targetPort: 8443, protocol: TCP}
