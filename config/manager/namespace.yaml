apiVersion: v1
kind: Namespace
metadata:
  name: appwrapper-system
  labels:
    app.kubernetes.io/name: appwrapper
