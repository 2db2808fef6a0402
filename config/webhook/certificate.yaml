# The operator fills this Secret and each webhook's caBundle. The manifests set neither field,
# so applying them again keeps both.
apiVersion: v1
kind: Secret
metadata:
  name: appwrapper-webhook-server-cert
  namespace: appwrapper-system
