# The harness adds `port`.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# The guest has no systemd.
cgroupDriver: cgroupfs
# Nothing answers there, but with no address the kubelet puts a Warning on every pod.
clusterDNS: [10.96.0.10]
resolvConf: ""
# Only the holder of a certificate from the sandbox's CA gets in, and that is the API server.
authentication:
  x509: {clientCAFile: /etc/node/ca.crt}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
# Emulation is slow, and an image that was collected could not be pulled again.
runtimeRequestTimeout: 10m
imageGCHighThresholdPercent: 100
