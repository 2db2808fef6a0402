apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: appwrapper-issuer
  namespace: appwrapper-system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: appwrapper-certificate
  namespace: appwrapper-system
spec:
  secretName: appwrapper-issued-cert
  dnsNames:
  - appwrapper-webhook-service.appwrapper-system.svc
  issuerRef: {kind: Issuer, name: appwrapper-issuer}
  # With the same key, the old bundle and the new one accept both certificates during a renewal.
  privateKey: {rotationPolicy: Never}
  commonName: appwrapper
